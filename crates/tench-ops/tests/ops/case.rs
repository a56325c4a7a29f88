//! Reads the lines that `record/` writes, and compares answers with them.

use tench_graph::{Attr, Attrs, Node, NodeId, PartialShape};
use tench_tensor::{DType, Result, Tensor};

pub struct Case {
    /// The op and its attributes, as written.
    pub head: &'static str,
    /// `file:line`.
    pub place: String,
    pub inputs: Vec<Tensor>,
    /// The leading outputs, or the name of a status code.
    pub answer: Result<Vec<Tensor>, &'static str>,
}

impl Case {
    pub fn parse(line: &'static str, place: String) -> Case {
        let (call, answer) = line.split_once(" => ").unwrap();
        let mut fields = call.split(" | ");
        let head = fields.next().unwrap();
        let outputs = || Ok(answer.split(" | ").map(tensor).collect());
        let answer = answer.strip_prefix('!').map_or_else(outputs, Err);
        Case { head, place, inputs: fields.map(tensor).collect(), answer }
    }

    /// How `actual` differs from TensorFlow's answer, if it does.
    pub fn difference(&self, actual: Result<Vec<Tensor>>) -> Option<String> {
        match (actual, &self.answer) {
            (Err(error), Err(code)) if error.code().name() == *code => None,
            (Err(error), _) => Some(format!("failed with {error}")),
            (Ok(_), Err(code)) => Some(format!("answered instead of {code}")),
            (Ok(got), Ok(wanted)) if got.len() < wanted.len() => Some("too few outputs".into()),
            (Ok(got), Ok(wanted)) => got
                .iter()
                .zip(wanted)
                .find(|(got, wanted)| !agree(got, wanted))
                .map(|(got, wanted)| format!("{} instead of {}", shown(got), shown(wanted))),
        }
    }
}

/// The node for `Op attr=value..`.
pub fn node(head: &str, inputs: usize) -> Node {
    let mut words = head.split(' ');
    let op = words.next().unwrap().to_owned();
    let entries = words.map(|word| word.split_once('=').unwrap());
    let attrs: Attrs = entries.map(|(name, value)| (name, attribute(value))).collect();
    Node { op, attrs, inputs: vec![NodeId(0).output(0); inputs], ..Node::default() }
}

fn items(list: &str) -> Option<impl Iterator<Item = &str>> {
    Some(list.strip_prefix('[')?.strip_suffix(']')?.split_terminator(','))
}

fn dtype(name: &str) -> Option<DType> {
    DType::ALL.iter().copied().find(|dtype| dtype.name() == name)
}

fn string(word: &str) -> Vec<u8> {
    let mut pieces = word.trim_matches('"').split('%');
    let mut bytes = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    bytes
}

fn attribute(value: &str) -> Attr {
    if let Some(sizes) = value.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        let dims = || sizes.split_terminator(';').map(|size| size.parse().ok()).collect();
        return Attr::Shape(PartialShape((sizes != "...").then(dims)));
    }
    (items(value).map(|items| Attr::List(items.map(attribute).collect())))
        .or_else(|| dtype(value).map(|dtype| Attr::Type(dtype.into())))
        .or_else(|| value.parse().ok().map(Attr::Bool))
        .or_else(|| value.parse().ok().map(Attr::Int))
        .or_else(|| value.parse().ok().map(Attr::Float))
        .unwrap_or_else(|| Attr::String(string(value).into()))
}

fn converted(x: &Tensor, dtype: DType) -> Tensor {
    let mut y = Tensor::zeros(dtype, x.shape()).unwrap();
    tench_scalar::convert(x.dtype(), dtype).unwrap()(x.bytes(), y.bytes_mut().unwrap());
    y
}

/// The tensor for `dtype[sizes] values..`.
pub fn tensor(text: &str) -> Tensor {
    let mut words = text.split(' ');
    let head = words.next().unwrap();
    let (name, sizes) = head.split_at(head.find('[').unwrap());
    let shape: Vec<usize> = items(sizes).unwrap().map(|size| size.parse().unwrap()).collect();
    let dtype = dtype(name).unwrap();
    let wide = match dtype {
        DType::String => return Tensor::from_strings(&shape, words.map(string).collect()).unwrap(),
        _ if dtype.is_complex() => DType::C128,
        _ if dtype.is_float() => DType::F64,
        _ => DType::I64,
    };
    let bytes = words.flat_map(|word| match wide {
        DType::I64 => (word.parse::<i128>().unwrap() as i64).to_le_bytes(),
        _ => word.parse::<f64>().unwrap().to_le_bytes(),
    });
    converted(&Tensor::from_bytes(wide, &shape, &Vec::from_iter(bytes)).unwrap(), dtype)
}

/// The elements, with a complex one as two.
fn numbers(x: &Tensor) -> Vec<f64> {
    let wide = converted(x, if x.dtype().is_complex() { DType::C128 } else { DType::F64 });
    wide.bytes().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()
}

fn shown(x: &Tensor) -> String {
    match x.strings() {
        Ok(strings) => {
            format!("{x:?} {:?}", Vec::from_iter(strings.iter().map(String::from_utf8_lossy)))
        }
        Err(_) => format!("{x:?} {:?}", numbers(x)),
    }
}

fn agree(got: &Tensor, wanted: &Tensor) -> bool {
    let tolerance = match wanted.dtype().real_part() {
        _ if (got.dtype(), got.shape()) != (wanted.dtype(), wanted.shape()) => return false,
        DType::BF16 => 2e-2,
        DType::F16 => 4e-3,
        DType::F32 => 1e-5,
        DType::F64 => 1e-10,
        _ => return got == wanted,
    };
    // A sum's error follows its terms. The cap keeps one huge element from excusing the rest.
    let wanted = numbers(wanted);
    let scale = wanted.iter().filter(|x| x.is_finite()).fold(0.0, |most, x| x.abs().max(most));
    numbers(got).into_iter().zip(wanted).all(|(got, wanted)| {
        let allowed = tolerance * (wanted.abs() + 0.1 * scale.min(10.0));
        got == wanted
            || got.is_nan() && wanted.is_nan()
            || wanted.is_finite() && (got - wanted).abs() <= allowed
    })
}
