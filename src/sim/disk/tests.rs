use std::fs;
use std::io::{Read, Seek, Write};

use super::*;

const NAMES: [&str; 6] = ["a", "b", "d", "d/a", "d/e", "d/e/a"];

fn kind<T>(result: io::Result<T>) -> Result<T, ErrorKind> {
    result.map_err(|error| error.kind())
}

fn read(disk: &mut Disk, file: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut buffer = tokio::io::ReadBuf::new(&mut bytes);
    disk.read(file, &mut buffer).map(|()| buffer.filled().to_vec())
}

fn contents(disk: &mut Disk, path: &str) -> Option<Vec<u8>> {
    let file = disk.open(path.as_ref(), Access { read: true, ..Access::default() }).ok()?;
    read(disk, file, 1 << 16).ok()
}

fn create(disk: &mut Disk, path: &str) -> u64 {
    disk.open(path.as_ref(), Access { write: true, create: true, ..Access::default() }).unwrap()
}

fn sync(disk: &mut Disk, file: u64) {
    let mark = disk.begin_sync(file);
    disk.complete_sync(file, mark);
}

#[test]
fn behaves_as_real_files_do() {
    for seed in 0..150 {
        let (random, root) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (mut disk, mut open) = (Disk::default(), Vec::<(u64, fs::File)>::new());
        for step in 0..120 {
            let [name, other] = [(); 2].map(|()| Path::new(NAMES[random.usize(..NAMES.len())]));
            let (real, at) = (root.path().join(name), format!("seed {seed}, step {step}, {name:?}, {other:?}"));
            let (choice, handle) = (random.u8(..13), random.usize(..open.len().max(1)));
            match (choice, open.get_mut(handle)) {
                (0, _) => assert_eq!(kind(disk.create_directory(name)), kind(fs::create_dir(real)), "{at}"),
                (1, _) => assert_eq!(kind(disk.remove(name, true)), kind(fs::remove_dir(real)), "{at}"),
                (2, _) => assert_eq!(kind(disk.remove(name, false)), kind(fs::remove_file(real)), "{at}"),
                (3, _) => {
                    assert_eq!(kind(disk.rename(name, other)), kind(fs::rename(real, root.path().join(other))), "{at}")
                }
                (4 | 5, Some((file, real))) => {
                    let bytes = vec![step as u8; random.usize(1..20)];
                    assert_eq!(kind(disk.write(*file, &bytes)), kind(real.write_all(&bytes)), "{at}");
                }
                (6, Some((file, real))) => {
                    let mut bytes = vec![0; 16];
                    let expected = real.read(&mut bytes).map(|length| bytes[..length].to_vec());
                    assert_eq!(kind(read(&mut disk, *file, 16)), kind(expected), "{at}");
                }
                (7, Some((file, real))) => {
                    let offset = random.i64(-10..30);
                    let to = [SeekFrom::Start(offset.unsigned_abs()), SeekFrom::End(offset), SeekFrom::Current(offset)]
                        [random.usize(..3)];
                    assert_eq!(kind(disk.seek(*file, to)), kind(real.seek(to)), "{at}");
                }
                (8, Some((file, real))) => {
                    let length = random.u64(..40);
                    assert_eq!(kind(disk.resize(*file, length)), kind(real.set_len(length)), "{at}");
                }
                _ => {
                    let [read, write, append, truncate, create, create_new] =
                        [2, 3, 1, 1, 3, 1].map(|odds| random.u8(..4) < odds);
                    let mut options = fs::File::options();
                    options
                        .read(read)
                        .write(write)
                        .append(append)
                        .truncate(truncate)
                        .create(create)
                        .create_new(create_new);
                    match (
                        kind(disk.open(name, Access { read, write, append, truncate, create, create_new })),
                        kind(options.open(&real)),
                    ) {
                        (Ok(file), Ok(real)) => open.extend(disk.file_length(file).map(|_| (file, real))),
                        (ours, theirs) => assert_eq!(ours.err(), theirs.err(), "{at}"),
                    }
                }
            }
            for name in NAMES {
                assert_eq!(contents(&mut disk, name), fs::read(root.path().join(name)).ok(), "{at}");
            }
        }
    }
}

#[test]
fn a_sync_covers_what_came_before_it_began_and_counts_only_once_complete() {
    let mut disk = Disk::default();
    let file = create(&mut disk, "log");
    disk.write(file, b"one").unwrap();
    let mark = disk.begin_sync(file);
    disk.write(file, b"two").unwrap();
    disk.complete_sync(file, mark);
    disk.begin_sync(file);
    disk.lose_power(None);
    assert_eq!(contents(&mut disk, "log").unwrap(), b"one");
}

#[test]
fn data_follows_the_inode_and_not_the_name() {
    let mut disk = Disk::default();
    let old = create(&mut disk, "log");
    disk.write(old, b"old contents").unwrap();
    sync(&mut disk, old);
    disk.remove("log".as_ref(), false).unwrap();
    let new = create(&mut disk, "log");
    disk.rename("log".as_ref(), "moved".as_ref()).unwrap();
    disk.write(new, b"new").unwrap();
    sync(&mut disk, new);
    disk.lose_power(None);
    assert_eq!((contents(&mut disk, "log"), contents(&mut disk, "moved")), (None, Some(b"new".to_vec())));
}

#[test]
fn an_overwrite_tears_only_between_sectors() {
    let torn = |seed| {
        let mut disk = Disk::default();
        let file = create(&mut disk, "page");
        disk.write(file, &[0; 3 * SECTOR]).unwrap();
        sync(&mut disk, file);
        disk.seek(file, SeekFrom::Start(0)).unwrap();
        disk.write(file, &[1; 3 * SECTOR]).unwrap();
        disk.lose_power(Some(&mut Rng::with_seed(seed)));
        contents(&mut disk, "page").unwrap().into_iter().filter(|&byte| byte == 1).count()
    };
    assert_eq!(
        (0..100).map(torn).collect::<std::collections::BTreeSet<_>>(),
        [0, SECTOR, 2 * SECTOR, 3 * SECTOR].into()
    );
}
