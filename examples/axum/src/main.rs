//! An axum service with a hyper client, and the workload that tests it.

mod service;
mod sockets;

use std::io;

use axum::http::Method;
use ruckus::{Host, Model, Op, OpError, Spec, Value, Workload};

use sockets::HttpClient;

#[derive(Default)]
struct Notes(HttpClient);

impl Workload for Notes {
    fn spec() -> Spec {
        Spec::new("axum", Model::kv())
            .about("Notes over HTTP: each lives on one node's disk, and the other nodes are proxies for it")
            .nodes(1..=3)
            .keys(4)
            .bug("proxy-retries", "a proxy sends a request again when the answer is lost")
    }

    async fn node(host: Host) -> io::Result<()> {
        service::run(host).await
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        let method = match op.f {
            "put" => Method::PUT,
            "append" => Method::POST,
            _ => Method::GET,
        };
        let note = op.key.as_ref().and_then(Value::as_u64).unwrap_or_default() as usize;
        let text = op.value.as_str().unwrap_or_default().to_owned();
        match self.0.request(host.address(op.node), method, note, text).await {
            Ok(text) if op.f == "get" => Ok(text.into()),
            Ok(_) => Ok(op.value.clone()),
            Err(error) => Err(OpError::unknown(error)),
        }
    }
}

fn main() -> std::process::ExitCode {
    ruckus::Cli::new().with::<Notes>().main()
}

#[test]
fn notes_survive_every_fault() {
    ruckus::Campaign::of::<Notes>().runs(100).assert_holds();
}
