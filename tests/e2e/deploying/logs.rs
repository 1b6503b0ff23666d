//! What a Swarm service's log may show.

use serde_json::json;

use super::Rig;
use crate::harness::text;

/// Stands in for Docker: a Swarm starts, the deployment then fails, and a service has printed its secret.
const DOCKER: &str = r#"
cd /usr/local/bin
cat >docker <<'END'
#!/bin/sh
case "$*" in
  info*) echo inactive ;;
  "network inspect"*) echo 1280 ;;
  "swarm join-token"* | "node ls"*) exit 1 ;;
  "service logs"*) echo "the word is open-barley" ;;
esac
END
chmod +x docker
ln -s docker dockerd
ln -s docker systemctl
"#;

#[tokio::test]
async fn a_failed_deployments_secrets_are_masked() {
    let rig = Rig::sandbox().await;
    rig.deploy(&["--script", &rig.file("docker.sh", DOCKER), "-b"]).await.0.ok();
    let swarm = json!({"compose": "services: {}", "secretVariables": {"WORD": "open-barley"}});
    let deployment = rig.ended(&rig.start(json!({"swarm": swarm})).await).await;
    assert_eq!(deployment["state"], "failed", "{deployment:#}");
    let path = format!("/v1/clusters/{}/services/web/logs", text(&deployment, "provisionId"));
    assert_eq!(text(&rig.client.get(&path).await.ok(), "text").trim(), "the word is ******");
}
