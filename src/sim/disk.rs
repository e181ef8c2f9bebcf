//! One host's disk: inodes, a journal of name changes, and what a power loss leaves of both.
//!
//! As on ext4, any completed sync also makes the earlier name changes durable.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use fastrand::Rng;

/// An overwrite tears only between sectors. An append can be cut at any byte.
const SECTOR: usize = 512;
/// Files live in memory, twice.
const LARGEST_FILE: u64 = 1 << 30;

/// Changes that are not yet durable, oldest first.
struct Unsynced<T> {
    changes: VecDeque<T>,
    /// How many changes came before these.
    synced: usize,
}

impl<T> Default for Unsynced<T> {
    fn default() -> Self {
        Unsynced { changes: VecDeque::new(), synced: 0 }
    }
}

impl<T> Unsynced<T> {
    fn mark(&self) -> usize {
        self.synced + self.changes.len()
    }

    fn take_until(&mut self, mark: usize) -> impl Iterator<Item = T> {
        let count = mark.saturating_sub(self.synced);
        self.synced += count;
        self.changes.drain(..count)
    }
}

enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, data: &mut Vec<u8>) {
        match self {
            Change::Write(_, bytes) if bytes.is_empty() => {}
            Change::Write(at, bytes) => {
                data.resize(data.len().max(at + bytes.len()), 0);
                data[*at..at + bytes.len()].copy_from_slice(bytes);
            }
            Change::Resize(length) => data.resize(*length, 0),
        }
    }
}

#[derive(Default)]
struct Inode {
    data: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Unsynced<Change>,
}

impl Inode {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.data);
        self.unsynced.changes.push_back(change);
    }

    fn lose_power(&mut self, tear: Option<&mut Rng>) {
        let mut changes = std::mem::take(&mut self.unsynced).changes;
        if let Some(random) = tear.filter(|_| !changes.is_empty()) {
            changes.drain(..random.usize(..=changes.len())).for_each(|change| change.apply(&mut self.durable));
            if let Some(Change::Write(at, mut bytes)) = changes.pop_front() {
                let cut = at + random.usize(..=bytes.len());
                let cut = if cut < self.durable.len() { cut / SECTOR * SECTOR } else { cut };
                bytes.truncate(cut.saturating_sub(at));
                Change::Write(at, bytes).apply(&mut self.durable);
            }
        }
        self.data = self.durable.clone();
    }
}

#[derive(Clone)]
enum Entry {
    Directory,
    File(Rc<RefCell<Inode>>),
}

type Names = BTreeMap<PathBuf, Entry>;
/// Names set or removed together.
type Renaming = Vec<(PathBuf, Option<Entry>)>;

fn apply(names: &mut Names, renaming: Renaming) {
    for (path, entry) in renaming {
        match entry {
            Some(entry) => names.insert(path, entry),
            None => names.remove(&path),
        };
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub truncate: bool,
    pub create: bool,
    pub create_new: bool,
}

struct OpenFile {
    entry: Entry,
    access: Access,
    position: u64,
}

/// What a sync covers: the changes made before it began.
#[derive(Clone, Copy)]
pub(crate) struct SyncMark {
    data: usize,
    names: usize,
}

#[derive(Default)]
pub(crate) struct Disk {
    names: Names,
    durable: Names,
    journal: Unsynced<Renaming>,
    open: BTreeMap<u64, OpenFile>,
    opened: u64,
}

/// The path from the root, which is also the working directory.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}

fn bad_descriptor() -> io::Error {
    io::Error::from_raw_os_error(libc::EBADF)
}

impl Disk {
    /// What `path` names, if its parent is a directory.
    fn find(&self, path: &Path) -> io::Result<Option<Entry>> {
        let Some(parent) = path.parent() else { return Ok(Some(Entry::Directory)) };
        match self.existing(parent)? {
            Entry::Directory => Ok(self.names.get(path).cloned()),
            Entry::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn existing(&self, path: &Path) -> io::Result<Entry> {
        self.find(path)?.ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        let after = self.names.range(path.to_path_buf()..).skip_while(move |(name, _)| *name == path);
        after.take_while(move |(name, _)| name.starts_with(path))
    }

    fn change_names(&mut self, renaming: Renaming) {
        apply(&mut self.names, renaming.clone());
        self.journal.changes.push_back(renaming);
    }

    pub fn open(&mut self, path: &Path, access: Access) -> io::Result<u64> {
        let writes = access.write || access.append;
        let changes = access.truncate || access.create || access.create_new;
        if !writes && (changes || !access.read) || access.append && access.truncate && !access.create_new {
            return Err(ErrorKind::InvalidInput.into());
        }
        let path = normal(path);
        let entry = match self.find(&path)? {
            Some(_) if access.create_new => return Err(ErrorKind::AlreadyExists.into()),
            Some(Entry::Directory) if writes => return Err(ErrorKind::IsADirectory.into()),
            Some(entry) => entry,
            None if access.create || access.create_new => {
                let entry = Entry::File(Rc::default());
                self.change_names(vec![(path, Some(entry.clone()))]);
                entry
            }
            None => return Err(ErrorKind::NotFound.into()),
        };
        if let (Entry::File(inode), true) = (&entry, access.truncate) {
            inode.borrow_mut().change(Change::Resize(0));
        }
        self.opened += 1;
        self.open.insert(self.opened, OpenFile { entry, access: Access { write: writes, ..access }, position: 0 });
        Ok(self.opened)
    }

    pub fn close(&mut self, file: u64) {
        self.open.remove(&file);
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }

    fn file(&mut self, file: u64) -> io::Result<(std::cell::RefMut<'_, Inode>, Access, &mut u64)> {
        let OpenFile { entry, access, position } = self.open.get_mut(&file).ok_or_else(bad_descriptor)?;
        match entry {
            Entry::File(inode) => Ok((inode.borrow_mut(), *access, position)),
            Entry::Directory => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub fn read(&mut self, file: u64, buffer: &mut tokio::io::ReadBuf<'_>) -> io::Result<()> {
        let (inode, access, position) = self.file(file)?;
        if !access.read {
            return Err(bad_descriptor());
        }
        let rest = inode.data.get(*position as usize..).unwrap_or_default();
        let length = rest.len().min(buffer.remaining());
        buffer.put_slice(&rest[..length]);
        *position += length as u64;
        Ok(())
    }

    pub fn write(&mut self, file: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut inode, access, position) = self.file(file)?;
        if !access.write {
            return Err(bad_descriptor());
        }
        let at = if access.append && !bytes.is_empty() { inode.data.len() as u64 } else { *position };
        if at + bytes.len() as u64 > LARGEST_FILE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        inode.change(Change::Write(at as usize, bytes.to_vec()));
        *position = at + bytes.len() as u64;
        Ok(())
    }

    pub fn seek(&mut self, file: u64, to: SeekFrom) -> io::Result<u64> {
        let (inode, _, position) = self.file(file)?;
        let target = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => (inode.data.len() as u64).checked_add_signed(offset),
            SeekFrom::Current(offset) => position.checked_add_signed(offset),
        };
        *position = target.filter(|&at| at <= i64::MAX as u64).ok_or(ErrorKind::InvalidInput)?;
        Ok(*position)
    }

    pub fn resize(&mut self, file: u64, length: u64) -> io::Result<()> {
        match self.file(file)? {
            (_, Access { write: false, .. }, _) => Err(ErrorKind::InvalidInput.into()),
            _ if length > LARGEST_FILE => Err(ErrorKind::FileTooLarge.into()),
            (mut inode, ..) => {
                inode.change(Change::Resize(length as usize));
                Ok(())
            }
        }
    }

    /// The length of an open file, or `None` for a directory.
    pub fn file_length(&mut self, file: u64) -> Option<u64> {
        self.file(file).ok().map(|(inode, ..)| inode.data.len() as u64)
    }

    /// The length of the file at `path`, or `None` for a directory.
    pub fn length(&self, path: &Path) -> io::Result<Option<u64>> {
        Ok(match self.existing(&normal(path))? {
            Entry::File(inode) => Some(inode.borrow().data.len() as u64),
            Entry::Directory => None,
        })
    }

    pub fn begin_sync(&mut self, file: u64) -> SyncMark {
        let data = self.file(file).map_or(0, |(inode, ..)| inode.unsynced.mark());
        SyncMark { data, names: self.journal.mark() }
    }

    pub fn complete_sync(&mut self, file: u64, mark: SyncMark) {
        if let Ok((mut inode, ..)) = self.file(file) {
            let Inode { durable, unsynced, .. } = &mut *inode;
            unsynced.take_until(mark.data).for_each(|change| change.apply(durable));
        }
        self.journal.take_until(mark.names).for_each(|renaming| apply(&mut self.durable, renaming));
    }

    pub fn create_directory(&mut self, path: &Path) -> io::Result<()> {
        let path = normal(path);
        if self.find(&path)?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.change_names(vec![(path, Some(Entry::Directory))]);
        Ok(())
    }

    pub fn list(&self, path: &Path) -> io::Result<Vec<std::ffi::OsString>> {
        let path = normal(path);
        let Entry::Directory = self.existing(&path)? else { return Err(ErrorKind::NotADirectory.into()) };
        let children = self.below(&path).filter(|(name, _)| name.parent() == Some(&path));
        Ok(children.filter_map(|(name, _)| Some(name.file_name()?.to_owned())).collect())
    }

    /// Whether `entry`, at `path`, may be removed or replaced by an operation meant for a directory or for a file.
    fn removable(&self, path: &Path, entry: &Entry, as_directory: bool) -> io::Result<()> {
        match (entry, as_directory) {
            (Entry::File(_), true) => Err(ErrorKind::NotADirectory.into()),
            (Entry::Directory, false) => Err(ErrorKind::IsADirectory.into()),
            _ if self.below(path).next().is_some() => Err(ErrorKind::DirectoryNotEmpty.into()),
            _ => Ok(()),
        }
    }

    pub fn remove(&mut self, path: &Path, as_directory: bool) -> io::Result<()> {
        let path = normal(path);
        self.removable(&path, &self.existing(&path)?, as_directory)?;
        self.change_names(vec![(path, None)]);
        Ok(())
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (normal(from), normal(to));
        let (source, replaced) = (self.find(&from)?, self.find(&to)?);
        let entry = source.ok_or(ErrorKind::NotFound)?;
        if from == to {
            return Ok(());
        } else if to.starts_with(&from) {
            return Err(ErrorKind::InvalidInput.into());
        } else if from.starts_with(&to) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        } else if let Some(replaced) = replaced {
            self.removable(&to, &replaced, matches!(entry, Entry::Directory))?;
        }
        let moved = self.below(&from).chain([(&from, &entry)]).flat_map(|(name, entry)| {
            let target = to.components().chain(name.components().skip(from.components().count())).collect();
            [(name.clone(), None), (target, Some(entry.clone()))]
        });
        self.change_names(moved.collect());
        Ok(())
    }

    /// Loses every unsynced change or, with `tear`, keeps a random first part of each file's and of the journal's.
    pub fn lose_power(&mut self, mut tear: Option<&mut Rng>) {
        let mut journal = std::mem::take(&mut self.journal).changes;
        let kept = tear.as_mut().map_or(0, |random| random.usize(..=journal.len()));
        journal.drain(..kept).for_each(|renaming| apply(&mut self.durable, renaming));
        self.names = self.durable.clone();
        for entry in self.names.values() {
            if let Entry::File(inode) = entry {
                inode.borrow_mut().lose_power(tear.as_deref_mut());
            }
        }
    }
}

#[cfg(test)]
mod tests;
