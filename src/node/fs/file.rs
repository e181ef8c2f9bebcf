use std::future::poll_fn;
use std::io::{self, SeekFrom};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

use super::Metadata;
use crate::node::handle::Handle;
use crate::sim::{self, Access, Moment, World};

/// As [`tokio::fs::OpenOptions`].
#[derive(Clone, Debug, Default)]
pub struct OpenOptions(Access);

macro_rules! switches {
    ($($name:ident),*) => {
        impl OpenOptions {
            $(
                #[doc = concat!("As [`std::fs::OpenOptions::", stringify!($name), "`].")]
                pub fn $name(&mut self, on: bool) -> &mut OpenOptions {
                    self.0.$name = on;
                    self
                }
            )*

            fn real(&self) -> tokio::fs::OpenOptions {
                tokio::fs::OpenOptions::new()$(.$name(self.0.$name))*.clone()
            }
        }
    };
}

switches!(read, write, append, truncate, create, create_new);

impl OpenOptions {
    /// Every option off.
    pub fn new() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens `path` with these options.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        if !sim::is_running() {
            return Ok(File(Inner::Real(self.real().open(path).await?)));
        }
        let open = |world: &mut World| {
            let file = world.disk().open(path.as_ref(), self.0)?;
            if self.0.truncate {
                world.wrote(path.as_ref());
            }
            Ok(file)
        };
        Ok(File(Inner::Simulated(Handle::open(open).await?)))
    }
}

/// As [`tokio::fs::File`].
#[derive(Debug)]
pub struct File(Inner);

#[derive(Debug)]
enum Inner {
    Real(tokio::fs::File),
    Simulated(Handle<u64>),
}

/// Never returns once the host has crashed.
async fn on_disk<R>(file: &Handle<u64>, action: impl Fn(&mut World, u64) -> R) -> R {
    poll_fn(|_| file.poll(|world, file| Poll::Ready(action(world, file)))).await
}

impl File {
    /// Opens a file for reading, or a directory for syncing.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<File> {
        OpenOptions::new().read(true).open(path).await
    }

    /// Opens a file for writing, creating or emptying it.
    pub async fn create(path: impl AsRef<Path>) -> io::Result<File> {
        OpenOptions::new().write(true).create(true).truncate(true).open(path).await
    }

    /// Makes a file that must not exist yet, for reading and writing.
    pub async fn create_new(path: impl AsRef<Path>) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).create_new(true).open(path).await
    }

    /// The same as [`OpenOptions::new`].
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Makes what was written so far durable. In a run it takes time, and has no effect until it completes.
    pub async fn sync_all(&self) -> io::Result<()> {
        let file = match &self.0 {
            Inner::Real(file) => return file.sync_all().await,
            Inner::Simulated(file) => file,
        };
        let (mark, done) = on_disk(file, |world, file| (world.disk().begin_sync(file), world.sync_completion())).await;
        let complete = |world: &mut World, file| {
            world.disk().complete_sync(file, mark);
            world.happened(Moment::Sync, None);
        };
        poll_fn(|context| {
            file.poll(|world, file| world.sleep_until(done, context.waker()).map(|()| complete(world, file)))
        })
        .await;
        Ok(())
    }

    /// As [`sync_all`](File::sync_all), but may skip metadata that reading does not need.
    pub async fn sync_data(&self) -> io::Result<()> {
        match &self.0 {
            Inner::Real(file) => file.sync_data().await,
            Inner::Simulated(_) => self.sync_all().await,
        }
    }

    /// Cuts the file, or extends it with zeros.
    pub async fn set_len(&self, length: u64) -> io::Result<()> {
        match &self.0 {
            Inner::Real(file) => file.set_len(length).await,
            Inner::Simulated(file) => {
                on_disk(file, |world, file| world.disk().resize(file, length).inspect(|()| world.wrote(length))).await
            }
        }
    }

    /// What it is, and how long.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        match &self.0 {
            Inner::Real(file) => file.metadata().await.map(Metadata::real),
            Inner::Simulated(file) => {
                Ok(Metadata::simulated(on_disk(file, |world, file| world.disk().file_length(file)).await))
            }
        }
    }
}

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match &mut self.0 {
            Inner::Real(file) => Pin::new(file).poll_read(context, buffer),
            Inner::Simulated(file) => file.poll(|world, file| Poll::Ready(world.disk().read(file, buffer))),
        }
    }
}

impl AsyncWrite for File {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match &mut self.0 {
            Inner::Real(file) => Pin::new(file).poll_write(context, bytes),
            Inner::Simulated(file) => file.poll(|world, file| {
                world.disk().write(file, bytes)?;
                world.wrote(bytes);
                Poll::Ready(Ok(bytes.len()))
            }),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.0 {
            Inner::Real(file) => Pin::new(file).poll_flush(context),
            Inner::Simulated(_) => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}

impl AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, to: SeekFrom) -> io::Result<()> {
        match &mut self.0 {
            Inner::Real(file) => Pin::new(file).start_seek(to),
            Inner::Simulated(file) => file.act(|world, file| world.disk().seek(file, to).map(drop)).unwrap_or(Ok(())),
        }
    }

    fn poll_complete(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<u64>> {
        match &mut self.0 {
            Inner::Real(file) => Pin::new(file).poll_complete(context),
            Inner::Simulated(file) => {
                file.poll(|world, file| Poll::Ready(world.disk().seek(file, SeekFrom::Current(0))))
            }
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if let Inner::Simulated(file) = &self.0 {
            file.act(|world, file| world.disk().close(file));
        }
    }
}
