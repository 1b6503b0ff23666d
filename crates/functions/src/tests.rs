//! Small arguments that stand for huge results.

use serde_json::{Value, json};

use crate::heat::{Function as F, Strictness, Type};
use crate::{Function, tosca};

#[test]
fn each_function_that_multiplies_refuses_a_huge_result() {
    let million = |text: &str| text.repeat(1 << 20);
    let small_maps = format!("[{}0]", r#"{"a":1},"#.repeat(200_000));
    let indented = (0..60).fold(json!(million("a\n")), |inner, _| json!({"k": inner}));
    let message = format!("Content-Type: multipart/mixed; boundary=b\n\n{}", "--b\n".repeat(9_000));
    let placeholders: Value = (0..20_000).map(|number| (format!("%{number}%"), json!(["x"]))).collect();
    let repeat = F::Repeat { over_maps: true, permutations: true };
    for (function, arguments, reason) in [
        (F::Split, json!([",", million(",")]), "larger than the limit"),
        (F::StrSplit, json!([null, million("a ")]), "larger than the limit"),
        (F::Parameter(Type::List), json!([million(",")]), "larger than the limit"),
        (F::Argument(Type::List), json!([[million(",")]]), "larger than the limit"),
        (F::Parameter(Type::Map), json!([small_maps]), "larger than the limit"),
        (F::Select, json!([0, small_maps]), "larger than the limit"),
        (F::Join, json!([million("x"), vec![""; 100_000]]), "larger than the limit"),
        (F::Replace(Strictness::Json), json!([{"a": million("b")}, "a".repeat(100_000)]), "larger than the limit"),
        (F::Replace(Strictness::Json), json!([{"a": ""}, million("aaaa")]), "larger than the limit"),
        (F::Substitute { keys: true }, json!([{million("a"): 1}, "a", million("b")]), "larger than the limit"),
        (F::MapReplace, json!([[{"1": "a", "2": "a"}, {"values": {"a": vec![0; 200_000]}}]]), "larger than the limit"),
        (repeat, json!([{"a": vec!["x"; 300], "b": vec!["x"; 300]}, {"k": 1}]), "larger than the limit"),
        (repeat, json!([placeholders, million("x")]), "too many placeholders"),
        (F::CloudConfig, json!([indented]), "larger than the limit"),
        (F::Multipart, json!([vec![json!({"type": "multipart", "config": message}); 2]]), "more than 10000 parts"),
        (F::ServerMetadata, json!([{"k": [million("\u{1}").repeat(9)]}]), "8 MiB of text"),
    ] {
        let refusal = Function::Heat(function).apply(arguments.as_array().unwrap().clone()).map(drop).unwrap_err();
        assert!(refusal.contains(reason), "{}: {refusal}", function.name());
    }
    let joined = Function::Tosca(tosca::Function::Join).apply(vec![json!(vec![""; 100_000]), million("x").into()]);
    assert!(joined.map(drop).unwrap_err().contains("larger than the limit"));
}
