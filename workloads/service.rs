//! Requests and answers between a node and clients on their own hosts. A request is never sent twice.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ruckus::link::Connection;
use ruckus::net::TcpListener;
use ruckus::{Host, Op, OpError};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Answers many clients at once. An error from `answer` stops the node; a broken connection is the client's problem.
pub async fn serve<Request: Serialize + DeserializeOwned, Answer: Serialize>(
    host: &Host,
    answer: impl AsyncFn(Request) -> io::Result<Answer>,
) -> io::Result<()> {
    let listener = TcpListener::bind(host.service_address(host.id())).await?;
    let converse = async |mut connection: Connection| {
        while let Ok(request) = connection.recv().await {
            let _ = connection.send(&answer(request).await?).await;
        }
        io::Result::Ok(())
    };
    let mut conversations = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                conversations.extend(accepted.and_then(|(stream, _)| Connection::new(stream)).map(&converse));
            }
            Some(ended) = conversations.next() => ended?,
        }
    }
}

/// A client's connections. The bench drops them after an unknown outcome, so no late answer is ever misread.
#[derive(Default)]
pub struct Caller(BTreeMap<usize, Connection>);

impl Caller {
    pub async fn call<Answer: Serialize + DeserializeOwned>(
        &mut self,
        host: &Host,
        node: usize,
        request: &impl Serialize,
    ) -> Result<Answer, OpError> {
        let connection = match self.0.entry(node) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Connection::connect(host.service_address(node)).await.map_err(OpError::failed)?)
            }
        };
        connection.send(request).await?;
        Ok(connection.recv().await?)
    }
}

/// The bench's keys are numbers.
pub fn key_of(op: &Op) -> u64 {
    op.key.as_ref().and_then(|key| key.as_u64()).unwrap_or(0)
}
