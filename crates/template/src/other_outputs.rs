//! The function `get_output`, by which a template of any dialect reads an output of another provision.

use std::collections::BTreeMap;

use serde_json::Value;
use topology::{Evaluated, Expr, OutputRead};

use crate::did_you_mean;
use crate::expression::{self, is_unknown};
use crate::reader::Reader;

/// The outputs of other provisions by their names, or why a provision's cannot be read.
pub type OtherOutputs = BTreeMap<String, Result<BTreeMap<String, Evaluated>, String>>;

/// How many outputs of other provisions one template may read.
const MOST: usize = 100;

/// The value of `[provision, output]`. That of a provision which the options do not have is unknown, and the
/// topology's `reads` tell the caller to read the template again with it.
pub(crate) fn get_output(reader: &Reader, arguments: &Expr) -> Result<Expr, String> {
    let usage = || "`get_output` takes [provision, output], which must be known before anything is created".to_owned();
    let evaluated = arguments.evaluate(&topology::NothingKnown).map_err(|error| error.0)?;
    if evaluated.sensitive {
        return Err("the names that `get_output` is given cannot be hidden values".into());
    }
    let Some(names) = evaluated.value else {
        return if is_unknown(arguments) { Ok(Expr::Unknown) } else { Err(usage()) };
    };
    let Some([Value::String(provision), Value::String(output)]) = names.as_array().map(Vec::as_slice) else {
        return Err(usage());
    };
    let value = match reader.options.other_outputs.get(provision) {
        None => Evaluated::unknown(),
        Some(Err(reason)) => return Err(reason.clone()),
        Some(Ok(outputs)) => match outputs.get(output) {
            Some(value) if value.value.is_some() => value.clone(),
            Some(_) => {
                return Err(format!("the output `{output}` of `{provision}` has no value yet; apply that first"));
            }
            None => {
                return Err(format!("`{provision}` has no output `{output}`{}", did_you_mean(output, outputs.keys())));
            }
        },
    };
    let mut reads = reader.output_reads.borrow_mut();
    if !reads.iter().any(|read| (&read.provision, &read.output) == (provision, output)) {
        if reads.len() == MOST {
            return Err(format!("a template may read at most {MOST} outputs of other provisions"));
        }
        reads.push(OutputRead { provision: provision.clone(), output: output.clone(), value: value.clone() });
    }
    Ok(match value.value {
        Some(known) if value.sensitive => expression::hide(known.into()),
        Some(known) => known.into(),
        None => Expr::Unknown,
    })
}
