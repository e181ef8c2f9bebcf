//! A handle to something that the simulator owns on behalf of one process.

use std::io;
use std::task::Poll;

use crate::sim::{self, World};

#[derive(Clone, Copy, Debug)]
pub(super) struct Handle<T> {
    pub id: T,
    process: (usize, u32),
}

impl<T: Copy> Handle<T> {
    /// Never returns if the host has crashed: its tasks are about to be dropped.
    pub async fn open(open: impl FnOnce(&mut World) -> io::Result<T>) -> io::Result<Self> {
        call(|world| Ok(Handle { id: open(world)?, process: world.process() })).await
    }

    pub fn sibling<U>(&self, id: U) -> Handle<U> {
        Handle { id, process: self.process }
    }

    /// Does nothing once the process that opened it has died.
    pub fn act<R>(&self, action: impl FnOnce(&mut World, T) -> R) -> Option<R> {
        sim::alive(|world| (world.process() == self.process).then(|| action(world, self.id))).flatten()
    }

    pub fn poll<R>(&self, action: impl FnOnce(&mut World, T) -> Poll<R>) -> Poll<R> {
        self.act(action).unwrap_or(Poll::Pending)
    }
}

/// Never returns if the host has crashed.
pub(super) async fn call<R>(action: impl FnOnce(&mut World) -> R) -> R {
    match sim::alive(action) {
        Some(result) => result,
        None => std::future::pending().await,
    }
}

/// The result of one poll, as tokio's `try_` methods give it.
pub(super) fn try_now<R>(poll: impl FnOnce(&mut std::task::Context<'_>) -> Poll<io::Result<R>>) -> io::Result<R> {
    match poll(&mut std::task::Context::from_waker(std::task::Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
    }
}
