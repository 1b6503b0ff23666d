//! The bounds on what a launcher may choose. No answer can name anything that the operator did not list.

use serde_json::{Map, Value};
use shared_models::{Ask, ParameterDescription, Question};

const LONGEST_TEXT: usize = 200;

/// The question for a parameter, whose default is `given` or else the template's.
pub fn question(ask: &Ask, parameter: &ParameterDescription, given: Option<Value>) -> Result<Question, String> {
    let (name, has_range) = (&ask.name, ask.min.is_some() || ask.max.is_some());
    let mut allowed = ask.allowed.clone();
    match [!allowed.is_empty(), has_range, ask.text].into_iter().filter(|bound| *bound).count() {
        0 if parameter.type_name.eq_ignore_ascii_case("boolean") => allowed = vec![true.into(), false.into()],
        0 if !parameter.allowed_values.is_empty() => allowed.clone_from(&parameter.allowed_values),
        0 => {
            return Err(format!(
                "`{name}` needs bounds: a list of values, a range or plain text (command line: --ask {name}=a,b or =1..8 or =text)"
            ));
        }
        1 => {}
        _ => return Err(format!("`{name}` takes only one of a list of values, a range and plain text")),
    }
    if has_range && ask.min.zip(ask.max).is_none_or(|(min, max)| min > max) {
        return Err(format!("the range of `{name}` needs a least and a greatest value, in that order"));
    }
    if parameter.hidden && (given.is_some() || !allowed.is_empty()) {
        return Err(format!(
            "`{name}` is hidden, so it can be asked for only as text and with no default, which all would see"
        ));
    }
    let (label, description) = (parameter.label.clone(), parameter.description.clone());
    let question = Question {
        name: name.clone(),
        label,
        description,
        allowed,
        min: ask.min,
        max: ask.max,
        default: None,
        hidden: parameter.hidden,
    };
    let default = match given {
        Some(given) => Some(check(&question, &given)?),
        None => parameter.default.as_ref().and_then(|default| check(&question, default).ok()),
    };
    Ok(Question { default, ..question })
}

pub fn is_text(question: &Question) -> bool {
    question.allowed.is_empty() && question.min.is_none()
}

/// A value for each question: the given answer, or else the default.
pub fn answers(questions: &[Question], given: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    // A fixed parameter gets the same refusal as an unknown one, so that not even its name is told.
    if let Some(other) = given.keys().find(|name| questions.iter().all(|question| question.name != **name)) {
        let names: Vec<_> = questions.iter().map(|question| question.name.as_str()).collect();
        let asked = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
        return Err(format!("this offering does not ask for `{other:.100}`; it asks for {asked}"));
    }
    let answer = |question: &Question| {
        let value = given.get(&question.name).or(question.default.as_ref());
        let value = value.ok_or_else(|| format!("`{}` needs an answer: {}", question.name, bounds(question)))?;
        Ok((question.name.clone(), check(question, value)?))
    };
    questions.iter().map(answer).collect()
}

/// The value as the offering spells it. A command line gives every value as text.
fn check(question: &Question, value: &Value) -> Result<Value, String> {
    let text = as_text(value);
    let checked = match question.min.zip(question.max) {
        Some((min, max)) => text.parse::<i64>().ok().filter(|number| (min..=max).contains(number)).map(Value::from),
        None if is_text(question) => is_plain(&text).then(|| text.clone().into()),
        None => question.allowed.iter().find(|allowed| as_text(allowed) == text).cloned(),
    };
    checked.ok_or_else(|| format!("`{}` must be {}", question.name, bounds(question)))
}

pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Templates paste parameters into scripts and YAML, where none of these characters starts a command or an option.
fn is_plain(text: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_alphanumeric())
            && word.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c))
    };
    text.chars().count() <= LONGEST_TEXT && text.split(' ').all(is_word)
}

fn bounds(question: &Question) -> String {
    match question.min.zip(question.max) {
        Some((min, max)) => format!("a whole number from {min} to {max}"),
        None if is_text(question) => format!(
            "up to {LONGEST_TEXT} characters, in words that start with a letter or digit and have only those and . _ - @ +"
        ),
        None => format!("one of {}", question.allowed.iter().map(as_text).collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_stays_within_its_bounds() {
        let range = Question { min: Some(1), max: Some(4), ..Question::default() };
        let choice = Question { allowed: vec![json!("small"), json!(2)], ..Question::default() };
        let text = Question::default();
        assert_eq!(check(&range, &json!("4")), Ok(json!(4)));
        assert_eq!(check(&choice, &json!("2")), Ok(json!(2)));
        assert_eq!(check(&text, &json!("Café 2.0")), Ok(json!("Café 2.0")));
        for (question, wrong) in [
            (&range, json!([0, 5, 1.5, "1e0", null, [1]])),
            (&choice, json!(["large", "Small", ["small"]])),
            (&text, json!(["", "a;b", "a\nb", "a -b", "$a", {"get_param": "other"}, "a".repeat(201)])),
        ] {
            for value in wrong.as_array().unwrap() {
                assert!(check(question, value).is_err(), "{value}");
            }
        }
    }
}
