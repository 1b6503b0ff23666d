//! A TCP load balancer, as a Kubernetes Service is: each connection goes to the next replica that takes it.

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub struct Balancer {
    pub url: String,
    _task: AbortOnDropHandle<()>,
}

impl Balancer {
    pub async fn start(urls: &[&str]) -> Self {
        let mut replicas: Vec<_> = urls.iter().map(|url| url.trim_start_matches("http://").to_owned()).collect();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                replicas.rotate_left(1);
                connections.spawn(relay(client, replicas.clone()));
            }
        });
        Self { url, _task: AbortOnDropHandle::new(task) }
    }
}

async fn relay(mut client: TcpStream, replicas: Vec<String>) {
    for replica in replicas {
        if let Ok(mut server) = TcpStream::connect(replica).await {
            tokio::io::copy_bidirectional(&mut client, &mut server).await.ok();
            return;
        }
    }
}
