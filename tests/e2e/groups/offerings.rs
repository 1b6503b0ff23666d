//! Publishing: what is refused, and what a launcher may then answer.

use serde_json::json;

use super::{Class, LICENCE, offering};

#[tokio::test]
async fn an_offering_that_would_let_answers_reach_further_is_refused() {
    let class = Class::start().await;
    for (change, complaint) in [
        (json!({"ask": [{"name": "image"}]}), "needs bounds"),
        (json!({"ask": [{"name": "image", "text": true}]}), "list the values to allow"),
        (json!({"ask": [{"name": "count", "min": 3, "max": 1}]}), "a least and a greatest"),
        (json!({"ask": [{"name": "licence", "text": true}]}), "is hidden"),
        (json!({"ask": [{"name": "colour", "text": true}]}), "no parameter `colour`"),
        (json!({"ask": [{"name": "title", "text": true}, {"name": "title", "text": true}]}), "twice"),
        (json!({"parameters": {"licence": LICENCE, "count": 5}}), "from 1 to 2"),
        (json!({"parameters": {}}), "licence"),
        (json!({"reveal": ["nothing"]}), "no output `nothing`"),
        (json!({"limits": {"perPerson": 0}}), "1 or more"),
        (json!({"limits": {"lifetimeSeconds": 100, "maxLifetimeSeconds": 50}}), "shorter"),
        (json!({"deployments": [{"name": "empty"}]}), "needs the contents"),
    ] {
        let reply = class.teacher.post("/v1/offerings", offering(change.clone())).await;
        assert!(reply.status == 422 && reply.text.contains(complaint), "{change}: {}", reply.text);
    }
    let naming = super::TEMPLATE.replace("properties: {image:", "properties: {name: {get_input: title}, image:");
    let naming = offering(json!({"template": {"entry": "box.yaml", "files": {"box.yaml": naming}}}));
    assert!(
        class.teacher.post("/v1/offerings", naming).await.refused(422).contains("`title` is used in the name of box")
    );
    assert!(class.teacher.list("/v1/offerings").await.is_empty() && class.teacher.list("/v1/plans").await.is_empty());
}

#[tokio::test]
async fn only_a_launcher_or_operator_launches_and_only_within_the_bounds() {
    let class = Class::start().await;
    let (ada, vic) = (class.member("ada", "launcher").await, class.member("vic", "viewer").await);
    let id = class.teacher.create("/v1/offerings", offering(json!({}))).await;
    class.teacher.post("/v1/offerings", offering(json!({}))).await.refused(409);
    let path = format!("/v1/offerings/{id}");
    let seen = ada.get(&path).await.ok();
    assert_eq!(json!([seen["mayLaunch"], seen["setup"], seen["cost"]["currency"]]), json!([true, null, "EUR"]));
    assert_eq!(class.teacher.get(&path).await.ok()["setup"]["parameters"], json!({"licence": "******"}));

    let request = |parameters| json!({"offeringId": id, "publicKey": class.key, "parameters": parameters});
    for (parameters, complaint) in [
        (json!({"count": 3}), "from 1 to 2"),
        (json!({"title": "two\nlines"}), "`title` must be"),
        (json!({"title": {"get_input": "licence"}}), "`title` must be"),
        (json!({"title": "longer than the template allows"}), "length of at most 20"),
        (json!({"image": "ubuntu-24.04"}), "does not ask for `image`"),
        (json!({"licence": "mine"}), "does not ask for `licence`"),
    ] {
        assert!(ada.post("/v1/launches", request(parameters)).await.refused(422).contains(complaint));
    }
    ada.post("/v1/launches", json!({"offeringId": id, "publicKey": "hello"})).await.refused(422);
    vic.post("/v1/launches", request(json!({}))).await.refused(403);
    let reader =
        crate::harness::text(&ada.post("/v1/api-tokens", json!({"name": "r", "readOnly": true})).await.ok(), "token");
    ada.with_token(&reader).post("/v1/launches", request(json!({}))).await.refused(403);
    class.teacher.patch(&path, json!({"open": false})).await.ok();
    assert!(ada.post("/v1/launches", request(json!({}))).await.refused(409).contains("closed"));
    assert!(class.teacher.list("/v1/key-pairs").await.is_empty() && class.sandbox.inventory().is_empty());

    let cloud = format!("/v1/credentials/{}", class.teacher.list("/v1/credentials").await[0]["id"].as_str().unwrap());
    assert!(class.teacher.delete(&cloud).await.refused(409).contains("offering box"));
    class.teacher.delete(&format!("/v1/teams/{}", class.team)).await.ok();
    ada.get(&path).await.refused(404);
}
