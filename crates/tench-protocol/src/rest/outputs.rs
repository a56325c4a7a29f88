//! The body of a `:predict` response.

use tench::{Result, Signature, TensorSpec};
use tench_tensor::{Tensor, bail, ensure};

use super::Form;
use crate::json::{Printer, write_string};

const ADVICE: &str = "send 'inputs' in place of 'instances' to get each output whole";

/// As in TF Serving, a lone output goes without its name.
pub(super) fn write(
    signature: &Signature,
    form: Form,
    outputs: &[tench::Tensor],
    out: &mut Vec<u8>,
) -> Result<()> {
    let specs = signature.outputs();
    if specs.len() != outputs.len() {
        bail!(Internal, "expected {} outputs, got {}", specs.len(), outputs.len());
    }
    let opening: &[u8] =
        if form == Form::Rows { br#"{"predictions": "# } else { br#"{"outputs": "# };
    // With no inputs there are no instances to divide the outputs among.
    let is_by_row = form == Form::Rows && !signature.inputs().is_empty() && !specs.is_empty();
    let rows = is_by_row.then(|| row_count(specs, outputs)).transpose()?;

    if let ([spec], [output]) = (specs, outputs) {
        let tensor = Tensor::from(output.clone());
        let mut printer = Printer::new(spec.name(), &tensor)?;
        out.extend_from_slice(opening);
        printer.write_all(out);
    } else {
        let tensors = Vec::from_iter(outputs.iter().cloned().map(Tensor::from));
        let printers = specs.iter().zip(&tensors).map(|(spec, x)| Printer::new(spec.name(), x));
        let mut printers = printers.collect::<Result<Vec<_>>>()?;
        out.extend_from_slice(opening);
        match rows {
            None => write_object(specs, &mut printers, Printer::write_all, out),
            Some(rows) => {
                out.push(b'[');
                for row in 0..rows {
                    out.extend_from_slice(if row == 0 { b"" } else { b", " });
                    write_object(specs, &mut printers, Printer::write_row, out);
                }
                out.push(b']');
            }
        }
    }
    out.extend_from_slice(b"}\n");
    Ok(())
}

fn write_object<'a>(
    specs: &[TensorSpec],
    printers: &mut [Printer<'a>],
    write: fn(&mut Printer<'a>, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    for (index, (spec, printer)) in specs.iter().zip(printers).enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b", " });
        write_string(spec.name(), out);
        out.extend_from_slice(b": ");
        write(printer, out);
    }
    out.push(b'}');
}

/// The size of the first axis, which all outputs must share.
fn row_count(specs: &[TensorSpec], outputs: &[tench::Tensor]) -> Result<usize> {
    for (spec, output) in specs.iter().zip(outputs) {
        let (name, first) = (spec.name(), specs[0].name());
        ensure!(
            !output.shape().is_empty(),
            "output '{name}' is a scalar and has no rows; {ADVICE}"
        );
        let (rows, expected) = (output.shape()[0], outputs[0].shape()[0]);
        ensure!(
            rows == expected,
            "inconsistent batch size: output '{name}' has {rows} rows and '{first}' has {expected}; {ADVICE}"
        );
    }
    Ok(outputs[0].shape()[0])
}
