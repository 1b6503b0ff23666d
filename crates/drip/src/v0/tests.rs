use serde_json::json;

use super::*;

#[test]
fn configure_is_read_with_its_keys_and_further_children() {
    let xml = "\u{feff}<?xml version='1.0'?>\r\n<configure><user>ann</user><pwd>x</pwd><keyid> id </keyid>
        <key>a&amp;<!-- note --><![CDATA[<b>]]></key><loginKey domain_name='Virginia'>one\\ntwo</loginKey>
        <geniKey/><authUrl>http://localhost</authUrl></configure>";
    let read = Configure::read(xml).unwrap();
    assert_eq!((read.keyid.as_deref(), read.key.as_deref(), read.geni_key), (Some("id"), Some("a&<b>"), None));
    let key = &read.login_key[0];
    assert_eq!((key.domain_name.as_deref(), key.content.as_str()), (Some("Virginia"), "one\ntwo"));
    assert_eq!(json!(read.attributes), json!({"authUrl": "http://localhost"}));
}

#[test]
fn a_results_files_can_be_uploaded_as_they_are() {
    let document = json!({"name": "a <b> & c", "list": [1, 2]});
    let written = Outcome::new(vec![Attribute::document("x\"y", 1, &document)]).write();
    assert!(!written.contains('\n'));
    let files = written.split_once("</info>").unwrap().1.trim_end_matches("</result>");
    let file = Upload::read(&format!("<upload>{files}</upload>")).unwrap().file.remove(0);
    assert_eq!((file.name.as_deref(), file.level.as_deref()), (Some("x\"y"), Some("1")));
    assert_eq!(yaml::to_json("file", &file.content).unwrap(), document);
}

#[test]
fn a_refusal_names_the_cause() {
    let deep = format!("<execute>{}", "<a>".repeat(100_000));
    for (xml, reason) in [
        ("<!DOCTYPE execute [<!ENTITY a 'b'>]><execute><action>&a;</action></execute>", "a DTD is not accepted"),
        ("<!DOCTYPE execute><execute><action>1</action></execute>", "a DTD is not accepted"),
        ("<execute><action>&a;</action></execute>", "unknown entity"),
        ("<deploy><action>1</action></deploy>", "the root element is <deploy>"),
        ("<execute><action> </action></execute>", "needs a <action>"),
        ("<execute><action>1</action>\n<action>2</action></execute>", "line 2: <action> is repeated"),
        ("<execute><action>1</action><acton>2</acton></execute>", "has no <acton>"),
        ("<execute><action><b>1</b></action></execute>", "<action> holds an element"),
        ("<execute>", "not valid XML"),
        (&deep, "more than 400 nodes"),
    ] {
        let refusal = Execute::read(xml).unwrap_err().0;
        assert!(refusal.contains(reason), "{refusal}");
    }
}
