//! What node code imports. Inside a run it is simulated; anywhere else it is tokio.

#[cfg(feature = "sim")]
pub mod fs;
#[cfg(feature = "sim")]
mod handle;
pub mod link;
pub mod marks;
#[cfg(feature = "sim")]
pub mod net;
