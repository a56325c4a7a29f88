//! Parses and verifies programs.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use tench_tensor::{Code, DType, Error, Result, Tensor, error};

use super::cursor::Cursor;
use crate::builder::MAX_NESTING;
use crate::dim::Function;
use crate::evaluate::convert;
use crate::{
    BinaryOp, Block, CompareOp, Dim, Guard, Node, Op, Program, Source, Symbols, Type, UnaryOp,
    Value, Window, verify,
};

/// The example of a symbol that is declared just by its use in an input's shape.
const DEFAULT_EXAMPLE: i64 = 7;

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Program> {
        let (nodes, inputs, weights) = (Vec::new(), Vec::new(), Vec::new());
        let program =
            Program { nodes, root: Block::default(), inputs, weights, symbols: Symbols::default() };
        let (values, symbols) = (FxHashMap::default(), SymbolNames::default());
        let mut parser = Parser { at: Cursor::new(text), program, values, symbols };
        parser.declarations(&declared_inputs(text))?;
        let mut root = parser.block("return", 0)?;
        root.nodes.splice(..0, std::mem::take(&mut parser.program.root.nodes));
        parser.program.root = root;
        if !parser.at.is_at_end() {
            return Err(parser.at.expected("the end"));
        }
        verify(&parser.program)?;
        Ok(parser.program)
    }
}

/// Each input's name and dtype, which symbols refer to before the input is declared.
fn declared_inputs(text: &str) -> Vec<(&str, DType)> {
    let declared = |line| {
        let mut at = Cursor::new(line);
        let name = (at.eat_word("input") && at.eat("%")).then(|| at.word().ok())??;
        Some((name, at.eat(":").then(|| at.choice(DType::ALL, DType::short_name))??))
    };
    text.lines().filter_map(declared).collect()
}

#[derive(Default)]
struct SymbolNames<'t>(FxHashMap<&'t str, Dim>);

impl SymbolNames<'_> {
    fn dim(&self, at: &mut Cursor) -> Result<Dim> {
        self.sum(at, 0)
    }

    fn dims(&self, at: &mut Cursor) -> Result<Vec<Dim>> {
        at.list(|at| self.dim(at))
    }

    fn sum(&self, at: &mut Cursor, depth: usize) -> Result<Dim> {
        let mut sum = Dim::ZERO;
        loop {
            let sign = if at.eat("-") { -1 } else { 1 };
            let mut product = self.factor(at, sign, depth)?;
            while at.eat("*") {
                product = product * self.factor(at, 1, depth)?;
            }
            sum = sum + product;
            if !at.eat("+") && !at.sees("-") {
                return Ok(sum);
            }
        }
    }

    fn factor(&self, at: &mut Cursor, sign: i64, depth: usize) -> Result<Dim> {
        let start = *at;
        if depth < MAX_NESTING
            && let Some(function) = at.choice(&Function::ALL, Function::name)
        {
            let first = at.expect("(").and_then(|()| self.sum(at, depth + 1))?;
            let second = at.expect(",").and_then(|()| self.sum(at, depth + 1))?;
            at.expect(")")?;
            return Ok(function.apply(&first, &second) * sign);
        }
        let word = at.word()?;
        let number =
            word.parse::<i128>().ok().and_then(|n| i64::try_from(n * i128::from(sign)).ok());
        let symbol = || self.0.get(word).map(|symbol| symbol * sign);
        number.map(Dim::from).or_else(symbol).ok_or_else(|| start.expected("a size"))
    }
}

struct Parser<'t> {
    at: Cursor<'t>,
    program: Program,
    values: FxHashMap<&'t str, Value>,
    symbols: SymbolNames<'t>,
}

impl<'t> Parser<'t> {
    fn declarations(&mut self, inputs: &[(&str, DType)]) -> Result<()> {
        let input = |at: &mut Cursor| {
            let (start, name) = (*at, at.expect("%").and_then(|()| at.word())?);
            inputs
                .iter()
                .position(|input| input.0 == name)
                .ok_or_else(|| start.expected("an input"))
        };
        loop {
            self.at.skip_lines();
            if self.at.eat_word("symbol") {
                let name = self.at.word()?;
                self.at.expect("=")?;
                let is_size = self.at.eat_word("size");
                self.at.expect(if is_size { "(" } else { "element(" })?;
                let input = input(&mut self.at)?;
                let at = self.at.expect(",").and_then(|()| self.at.number())?;
                let example = self.at.expect(") example").and_then(|()| self.at.number())?;
                let source = match is_size {
                    true => Source::Axis { input, axis: at },
                    false => Source::Element { input, position: at },
                };
                self.symbols
                    .0
                    .insert(name, self.program.symbols.add(source, inputs[input].1, example));
            } else if self.at.eat_word("input") {
                let ty = self.declare(Op::Input(self.program.inputs.len()))?;
                self.program.inputs.push(ty);
            } else if self.at.eat_word("weight") {
                let ty = self.declare(Op::Weight(self.program.weights.len()))?;
                self.program.weights.push(ty);
            } else if self.at.eat_word("guard") {
                let left = self.symbols.dim(&mut self.at)?;
                let guard = match () {
                    _ if self.at.eat("==") => Guard::Equal,
                    _ if self.at.eat("!=") => Guard::NotEqual,
                    _ => self.at.expect(">=").map(|()| Guard::AtLeast)?,
                };
                self.program.symbols.guards.push(guard(left, self.symbols.dim(&mut self.at)?));
            } else if self.at.eat_word("pinned") {
                let (input, value) = (input(&mut self.at)?, self.tensor()?);
                self.program.symbols.guards.push(Guard::Pinned { input, value });
            } else {
                return Ok(());
            }
        }
    }

    /// `%name: type`, for an input or a weight.
    fn declare(&mut self, op: Op) -> Result<Type> {
        let name = self.name()?;
        let (dtype, mut axis) = (self.dtype()?, 0);
        let dims = self.at.list(|at| {
            let word = { *at }.word().unwrap_or("0");
            let is_name = word.starts_with(char::is_alphabetic)
                && Function::ALL.iter().all(|f| f.name() != word);
            if let (&Op::Input(input), true) = (&op, is_name) {
                let declare = || {
                    self.program.symbols.add(Source::Axis { input, axis }, dtype, DEFAULT_EXAMPLE)
                };
                self.symbols.0.entry(word).or_insert_with(declare);
            }
            axis += 1;
            self.symbols.dim(at)
        })?;
        let ty = Type { dtype, dims };
        let value = self
            .add(Some(name), Node { op, args: Default::default(), ty: ty.clone(), origin: None });
        self.program.root.nodes.push(value);
        Ok(ty)
    }

    fn add(&mut self, name: Option<&'t str>, node: Node) -> Value {
        let value = Value(self.program.nodes.len() as u32);
        self.program.nodes.push(node);
        self.values.extend(name.map(|name| (name, value)));
        value
    }

    fn name(&mut self) -> Result<&'t str> {
        self.at.expect("%")?;
        self.at.word()
    }

    fn operands(&mut self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while if values.is_empty() { self.at.sees("%") } else { self.at.eat(",") } {
            let (start, name) = (self.at, self.name()?);
            values.push(*self.values.get(name).ok_or_else(|| start.expected("a defined value"))?);
        }
        Ok(values)
    }

    fn dtype(&mut self) -> Result<DType> {
        self.at.expect(":")?;
        let dtype = self.at.choice(DType::ALL, DType::short_name).filter(|dtype| dtype.is_plain());
        dtype.ok_or_else(|| self.at.expected("a dtype"))
    }

    fn ty(&mut self) -> Result<Type> {
        Ok(Type { dtype: self.dtype()?, dims: self.symbols.dims(&mut self.at)? })
    }

    /// `values=[..] : type`.
    fn tensor(&mut self) -> Result<Tensor> {
        fn numbers<T: FromStr + tench_tensor::Element>(mut at: Cursor) -> Result<Tensor> {
            let numbers: Vec<T> = at.list(Cursor::number)?;
            Tensor::from_slice(&[numbers.len()], &numbers)
        }
        let start = *self.at.key("values")?;
        self.at.list(Cursor::literal)?;
        let ty = self.ty()?;
        let parts = match ty.dtype.real_part() {
            DType::U64 => numbers::<u64>(start)?,
            DType::F64 => numbers::<f64>(start)?,
            part if part.is_float() => convert(&numbers::<f32>(start)?, part)?,
            part => convert(&numbers::<i64>(start)?, part)?,
        };
        let shape =
            ty.static_shape().ok_or_else(|| error!(InvalidArgument, "{ty} is not static"))?;
        Tensor::from_bytes(ty.dtype, &shape, parts.bytes())
    }

    fn block(&mut self, last_word: &str, depth: usize) -> Result<Block> {
        let mut nodes = Vec::new();
        loop {
            self.at.skip_lines();
            if self.at.eat_word(last_word) {
                return Ok(Block { nodes, results: self.operands()? });
            }
            nodes.push(self.node(depth)?);
        }
    }

    fn inner_block(&mut self, depth: usize) -> Result<Block> {
        if depth >= MAX_NESTING {
            return Err(self.at.expected("less nesting"));
        }
        self.at.expect("{")?;
        let block = self.block("yield", depth + 1)?;
        self.at.skip_lines();
        self.at.expect("}")?;
        Ok(block)
    }

    fn node(&mut self, depth: usize) -> Result<Value> {
        let name = self.at.sees("%").then(|| self.name()).transpose()?;
        if name.is_some() {
            self.at.expect("=")?;
        }
        let (start, word, args) = (self.at, self.at.word()?, self.operands()?);
        let op = match word {
            "const" => Op::Const(self.tensor()?),
            "while" => self.while_loop(&args, depth)?,
            "case" => {
                let mut branches = Vec::new();
                while self.at.sees("{") {
                    branches.push(self.inner_block(depth)?);
                }
                Op::Case { branches }
            }
            _ => self.plain_op(word)?.ok_or_else(|| start.expected("an op"))?,
        };
        let ty = match (&op, args.first()) {
            (Op::Const(tensor), _) => Type::of(tensor),
            _ if op.is_effect() || op.is_control_flow() => Type::nothing(),
            (_, Some(&first)) if !self.at.sees(":") => self.program[first].ty.clone(),
            _ => self.ty()?,
        };
        let origin = self.at.eat("@").then(|| self.at.string()).transpose()?.map(Into::into);
        Ok(self.add(name, Node { op, args: args.into(), ty, origin }))
    }

    fn while_loop(&mut self, initial: &[Value], depth: usize) -> Result<Op> {
        self.at.expect("state")?;
        let mut state = Vec::new();
        for &initial in initial {
            let (name, ty) = (self.name()?, self.program[initial].ty.clone());
            state.push(self.add(
                Some(name),
                Node { op: Op::State, args: Default::default(), ty, origin: None },
            ));
            self.at.eat(",");
        }
        Ok(Op::While { state, condition: self.inner_block(depth)?, body: self.inner_block(depth)? })
    }

    fn plain_op(&mut self, word: &str) -> Result<Option<Op>> {
        let (at, symbols) = (&mut self.at, &self.symbols);
        let counts = |at: &mut Cursor, key| at.key(key)?.list(Cursor::number::<usize>);
        let op = |at: &mut Cursor| {
            at.key("op")?.choice(BinaryOp::ALL, BinaryOp::name).ok_or_else(|| at.expected("an op"))
        };
        let windows = |at: &mut Cursor| {
            let (sizes, strides) = (counts(at, "sizes")?, counts(at, "strides")?);
            let (dilations, before) = (counts(at, "dilations")?, symbols.dims(at.key("before")?)?);
            let fields = sizes.into_iter().zip(strides).zip(dilations).zip(before);
            let window = |(((size, stride), dilation), pad_before)| Window {
                size,
                stride,
                dilation,
                pad_before,
            };
            Ok::<Vec<_>, Error>(fields.map(window).collect())
        };
        Ok(Some(match word {
            "dims" => Op::Dims(symbols.dims(at.key("values")?)?),
            "iota" => Op::Iota { axis: at.key("axis")?.number()? },
            "select" => Op::Select,
            "convert" => Op::Convert,
            "bitcast" => Op::Bitcast,
            "broadcast" => Op::Broadcast { axes: counts(at, "axes")? },
            "reshape" => Op::Reshape,
            "transpose" => Op::Transpose { order: counts(at, "order")? },
            "slice" => Op::Slice {
                starts: symbols.dims(at.key("starts")?)?,
                steps: at.key("steps")?.list(Cursor::number)?,
            },
            "dynamic_slice" => Op::DynamicSlice { axes: counts(at, "axes")? },
            "dynamic_update" => Op::DynamicUpdate { axes: counts(at, "axes")? },
            "concat" => Op::Concat { axis: at.key("axis")?.number()? },
            "pad" => {
                Op::Pad { before: symbols.dims(at.key("before")?)?, steps: counts(at, "steps")? }
            }
            "gather" => Op::Gather {
                axis: at.key("axis")?.number()?,
                batch_axes: at.key("batch_axes")?.number()?,
            },
            "scatter" => Op::Scatter { combine: at.sees("op").then(|| op(at)).transpose()? },
            "reduce" => Op::Reduce { op: op(at)?, axes: counts(at, "axes")? },
            "scan" => Op::Scan { op: op(at)?, axis: at.key("axis")?.number()? },
            "top_k" => Op::TopK { largest: at.key("largest")?.number()? },
            "pool" => Op::Pool { op: op(at)?, windows: windows(at)? },
            "dot" => Op::Dot,
            "conv" => Op::Conv { windows: windows(at)?, groups: at.key("groups")?.number()? },
            "correlate" => Op::Correlate {
                strides: counts(at, "strides")?,
                dilations: counts(at, "dilations")?,
            },
            "real_fourier" => Op::RealFourier { length: at.key("length")?.number()? },
            "check" => Op::Check {
                code: at
                    .key("code")?
                    .choice(Code::ALL, Code::name)
                    .ok_or_else(|| at.expected("a code"))?,
                message: at.key("message")?.string()?.into(),
            },
            "check_range" => Op::CheckRange {
                name: at.key("name")?.string()?.into(),
                limit: symbols.dim(at.key("limit")?)?,
            },
            "result" => Op::Result(at.key("index")?.number()?),
            _ => {
                let unary = UnaryOp::ALL.iter().copied().map(Op::Unary);
                let binary = BinaryOp::ALL.iter().copied().map(Op::Binary);
                let compare = CompareOp::ALL.iter().copied().map(Op::Compare);
                return Ok(unary.chain(binary).chain(compare).find(|op| op.name() == word));
            }
        }))
    }
}
