use super::*;
use crate::AuthType;

fn read(text: &str) -> Result<Imported, Mistake> {
    import(Source { name: "file", text }, None, None)
}

const HORIZON_YAML: &str = r#"
# Download this file and put it beside your work.
clouds:
  openstack:
    auth:
      auth_url: https://cloud.example:5000
      username: "ada"
      project_id: 00123456789012345678901234567e12
      project_name: "lab"
      user_domain_name: "Default"
    regions:
    - RegionOne
    interface: "public"
    identity_api_version: 3
"#;

const HORIZON_OPENRC: &str = r#"#!/usr/bin/env bash
# It's the *Identity API* version 3.
export OS_AUTH_URL=https://cloud.example:5000
export OS_PROJECT_ID=00123456789012345678901234567e12
export OS_PROJECT_NAME="lab"
export OS_USER_DOMAIN_NAME="Default"
if [ -z "$OS_USER_DOMAIN_NAME" ]; then unset OS_USER_DOMAIN_NAME; fi
export OS_PROJECT_DOMAIN_ID=""
if [ -z "$OS_PROJECT_DOMAIN_ID" ]; then unset OS_PROJECT_DOMAIN_ID; fi
unset OS_TENANT_ID
export OS_USERNAME="ada"
echo "Please enter your OpenStack Password for project $OS_PROJECT_NAME as user $OS_USERNAME: "
read -sr OS_PASSWORD_INPUT
export OS_PASSWORD=$OS_PASSWORD_INPUT
export OS_REGION_NAME="RegionOne"
export OS_INTERFACE=public
export OS_IDENTITY_API_VERSION=3
"#;

#[test]
fn horizons_two_files_say_the_same() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let expected = CloudLogin {
        auth_url: "https://cloud.example:5000".into(),
        username: Some("ada".into()),
        project_id: Some("00123456789012345678901234567e12".into()),
        project_name: Some("lab".into()),
        user_domain_name: Some("Default".into()),
        region: Some("RegionOne".into()),
        interface: Some("public".into()),
        ..CloudLogin::default()
    };
    for text in [HORIZON_YAML, HORIZON_OPENRC, &windows(HORIZON_YAML), &windows(HORIZON_OPENRC)] {
        let imported = read(text).unwrap();
        assert_eq!(serde_json::json!(imported.login), serde_json::json!(expected));
        assert_eq!(imported.warnings, []);
    }
}

#[test]
fn secure_yaml_is_laid_over_the_entry() {
    let secure = Source { name: "secure", text: "clouds: {openstack: {auth: {password: 0070}}, other: {}}" };
    let imported = import(Source { name: "file", text: HORIZON_YAML }, Some(secure), None).unwrap();
    assert_eq!(imported.login.password.as_deref(), Some("0070"));
}

#[test]
fn shell_words_are_read_as_a_shell_would() {
    for (written, expected) in [
        (r#"'a $b "c'"#, Some(r#"a $b "c"#)),
        (r#""a\$b\"c\d""#, Some(r#"a$b"c\d"#)),
        ("a#b # comment", Some("a#b")),
        ("${HOST}-$HOST; export OS_USERNAME=u", Some("h-h")),
        ("${UNSET:-fallback}", Some("fallback")),
        ("$(pass show cloud)", None),
    ] {
        let text = format!("HOST=h\nexport OS_AUTH_URL=http://$HOST OS_PASSWORD={written}\n");
        assert_eq!(read(&text).unwrap().login.password.as_deref(), expected, "{written}");
    }
}

#[test]
fn tls_settings_and_overrides_are_read() {
    let entry =
        |extra: &str| read(&format!("clouds:\n  a:\n    auth: {{auth_url: 'https://c'}}\n    {extra}")).unwrap();
    assert_eq!(entry("cacert: ca.pem").ca_certificate.as_deref(), Some("ca.pem"));
    let unverified = entry("cacert: ca.pem\n    verify: False");
    assert!(unverified.login.insecure && unverified.ca_certificate.is_none());
    assert_eq!(entry("block_storage_endpoint_override: http://v").login.endpoints["block-storage"], "http://v");
    assert_eq!(entry("verfy: false").warnings[0].to_string(), "file:4:5: `verfy` is not used");
}

#[test]
fn a_profile_lies_under_the_entry_and_a_regions_values_over_it() {
    let profiles = "
public-clouds:
  vendor:
    auth: {auth_url: 'https://{region_name}.example/v3', user_domain_name: vendor}
    interface: internal
    regions:
      - east
      - name: west
        values: {interface: public, auth: {project_id: 007}, compute_endpoint_override: 'https://c.{region_name}/%(project_id)s'}
";
    let text =
        "clouds: {a: {profile: vendor, auth: {user_domain_name: own, project_id: p, password: '{region_name}'}}}";
    let login = |region| {
        let profiles = Some(Source { name: "profiles", text: profiles });
        let imported =
            import_selection(Source { name: "file", text }, Selection { profiles, region, ..Selection::default() })?;
        assert_eq!(imported.warnings, []);
        Ok::<_, Mistake>(serde_json::json!(imported.login))
    };
    let (east, west) = (login(Some("east")).unwrap(), login(Some("west")).unwrap());
    let fields = ["authUrl", "region", "interface", "projectId", "userDomainName", "password"];
    assert_eq!(
        fields.map(|name| &east[name]),
        ["https://east.example/v3", "east", "internal", "p", "own", "{region_name}"]
    );
    assert_eq!(
        fields.map(|name| &west[name]),
        ["https://west.example/v3", "west", "public", "007", "own", "{region_name}"]
    );
    assert_eq!(west["endpoints"]["compute"], "https://c.west/%(project_id)s");
    assert_eq!(login(None).unwrap_err().message, "the settings differ by region; choose one of east, west");
}

#[test]
fn an_unknown_profile_beside_an_auth_url_gets_a_warning() {
    let imported = read("clouds: {a: {profile: vendor, auth: {auth_url: 'https://c', trust_id: 007}}}").unwrap();
    assert!(imported.warnings[0].message.contains("the profile `vendor`"));
    assert_eq!(imported.login.trust_id.as_deref(), Some("007"));
}

#[test]
fn each_way_to_log_in_is_known_by_keystoneauths_name() {
    for (settings, expected) in [
        ("auth_type: v3totp", AuthType::Totp),
        ("auth_type: v3multifactor, auth: {auth_methods: [v3totp, v3password]}", AuthType::Multifactor),
        ("auth_type: v3multifactor, auth_methods: 'v3password,v3totp'", AuthType::Multifactor),
        ("auth_type: password, passcode: 012345", AuthType::Multifactor),
        ("auth_type: v3oidcaccesstoken", AuthType::OidcAccessToken),
        ("auth_type: v3oidcpassword", AuthType::OidcPassword),
        ("auth_type: v3oidcclientcredentials", AuthType::OidcClientCredentials),
        ("auth_type: v3oidcdeviceauthz", AuthType::OidcDevice),
    ] {
        let imported = read(&format!("clouds: {{a: {{auth_url: 'https://c', {settings}}}}}")).unwrap();
        assert_eq!((imported.login.method(), imported.warnings.len()), (expected, 0), "{settings}");
    }
    let openrc = read("export OS_AUTH_URL=https://c\nexport OS_ACCESS_TOKEN=$(oidc-token egi)\nOS_PROTOCOL=openid");
    assert_eq!(openrc.unwrap().login.protocol.as_deref(), Some("openid"));
}

#[test]
fn mistakes_have_a_place_and_quote_no_secret() {
    for (text, expected) in [
        ("clouds: {a: {}, b: {}}", "file: there are several entries; choose one of a, b"),
        ("clouds:\n  a:\n    auth_type: v3samlpassword", "file:3:5: the auth type `v3samlpassword` is not supported"),
        ("clouds:\n  a:\n    auth_type: v3multifactor", "file:3:5: `v3multifactor` needs `auth_methods`"),
        ("clouds:\n  a:\n    auth_url: https://{region_name}.example", "file:3:5: this needs `region_name`"),
        ("clouds:\n  a:\n    domain_name: uni", "file:3:5: this asks for a token for a whole domain"),
        ("export OS_SYSTEM_SCOPE=all", "file:1:8: this asks for a token for the whole system"),
        ("clouds:\n  a:\n    profile: vendor", "file:3:5: no clouds-public.yaml has the profile `vendor`"),
        ("clouds:\n  a:\n    auth:\n      password: [hunter2]", "file:4:17: not a valid clouds.yaml"),
        ("export OS_PASSWORD='hunter2", "file:1:8: OS_PASSWORD has a quote that is not closed"),
        ("export OS_PASSWORD=my hunter2", "file:1:23: the value of OS_PASSWORD has a space"),
        ("export OS_AUTH_URL=$ELSEWHERE", "file:1:8: OS_AUTH_URL depends on a command or an outside variable"),
        ("", "file: found neither entries"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn excess_is_refused_by_name() {
    let aliases: String = (1..10).map(|n| format!(", y{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9))).collect();
    let variables: String = (0..2000).map(|n| format!("OS_{n}=1\n")).collect();
    for (text, expected) in [
        (format!("OS_A=xx\n{}", "OS_A=$OS_A$OS_A\n".repeat(60)), "OS_A expands to more than 16 KiB"),
        (format!("OS_A={}", "${A:-".repeat(3000)), "OS_A depends on a command or an outside variable"),
        (format!("OS_A={}", "x".repeat(20_000)), "longer than 16 KiB"),
        (variables, "more than 1000 variables"),
        (format!("OS_USERNAME={}\nOS_AUTH_URL={}", "x".repeat(999), "{username}".repeat(99)), "this expands to more"),
        ("#".repeat(300_000), "at most 256 KiB"),
        (format!("clouds: {{a: {{x: &a0 x{aliases}}}}}"), "aliases expand too far"),
        (format!("clouds: {{a: {}", "{auth: ".repeat(20_000)), "nests too deeply"),
        (format!("clouds:\n a:\n  x:\n   {}a", "- ".repeat(20_000)), "nests too deeply"),
    ] {
        let message = read(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
