//! `GET`, `PUT` and `POST` on `/notes/{number}` read, replace and extend a note.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{Method, StatusCode};
use axum::routing::get;
use ruckus::Host;
use ruckus::fs::{self, File};
use ruckus::net::TcpListener;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;

use crate::sockets::{HttpClient, Listener};

struct Service {
    host: Host,
    peers: HttpClient,
    /// Held until a write is durable, so that no read sees it sooner.
    disk: Mutex<()>,
}

pub async fn run(host: Host) -> io::Result<()> {
    // A process that was killed may have renamed a note without making that durable.
    sync_folder().await?;
    let listener = Listener(TcpListener::bind(host.address(host.id())).await?);
    let service = Arc::new(Service { host, peers: HttpClient::default(), disk: Mutex::default() });
    let routes = Router::new().route("/notes/{number}", get(handle).put(handle).post(handle));
    axum::serve(listener, routes.with_state(service)).await
}

async fn handle(
    State(service): State<Arc<Service>>,
    Path(note): Path<usize>,
    method: Method,
    text: String,
) -> Result<String, (StatusCode, String)> {
    let owner = note % service.host.nodes();
    if owner != service.host.id() {
        let forward = || service.peers.request(service.host.address(owner), method.clone(), note, text.clone());
        let answer = match forward().await {
            Err(_) if service.host.bug("proxy-retries") => forward().await,
            answer => answer,
        };
        return answer.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()));
    }
    // hyper drops a handler whose client has gone. A task of its own cannot be stopped halfway through a write.
    let stored = tokio::spawn(async move { service.access(note, method, text).await }).await;
    stored.map_err(io::Error::from).flatten().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

impl Service {
    /// Returns the note as it is afterwards.
    async fn access(&self, note: usize, method: Method, text: String) -> io::Result<String> {
        let _turn = self.disk.lock().await;
        let name = format!("note-{note}");
        let old = if fs::try_exists(&name).await? { fs::read_to_string(&name).await? } else { String::new() };
        let new = match method {
            Method::PUT => text,
            Method::POST => old + &text,
            _ => return Ok(old),
        };
        let mut draft = File::create("draft").await?;
        draft.write_all(new.as_bytes()).await?;
        draft.sync_all().await?;
        fs::rename("draft", name).await?;
        sync_folder().await?;
        Ok(new)
    }
}

async fn sync_folder() -> io::Result<()> {
    File::open(".").await?.sync_all().await
}
