//! One-time passcodes, and a user's rules on which ways to log in go together.

use serde_json::{Value, json};

use crate::api::{Fields, Reply};

/// The one passcode that the sandbox accepts.
pub const PASSCODE: &str = "012345";

/// Keystone's receipt, if the user has rules and these methods meet none. A token has met them already.
pub fn receipt(user: &Value, methods: &[&str]) -> Option<Reply> {
    let options = &user["options"];
    let rules = options.items("multi_factor_auth_rules");
    let is_met =
        |rule: &Value| rule.as_array().into_iter().flatten().all(|needed| methods.iter().any(|used| needed == used));
    if rules.is_empty()
        || options["multi_factor_auth_enabled"] == false
        || methods == ["token"]
        || rules.iter().any(is_met)
    {
        return None;
    }
    let body = json!({"receipt": {"methods": methods, "user": {"id": user.id()}}, "required_auth_methods": rules});
    Some(Reply::new(401, body).with_header("openstack-auth-receipt", "gAAAAreceipt".into()))
}
