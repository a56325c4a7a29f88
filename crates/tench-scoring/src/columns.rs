//! Decides which columns feed which inputs, from the first file that has rows.

use tench::TensorSpec;
use tench_tensor::{DType, Result, bail, ensure, error};
use tench_values::Elements;

use crate::field::{Field, Scratch};
use crate::function::{Feature, Function};
use crate::layout::known_size;
use crate::read::{Opened, WHOLE_ROW, listed, no_column};
use crate::value::number;
use crate::{Format, Settings};

/// What pandas calls an index that has no name, in CSV and in Parquet.
const INDEX_COLUMNS: &[&str] = &["", "Unnamed: 0", "__index_level_0__"];

pub struct Mapping {
    /// The columns to read, by their numbers in a row.
    pub columns: Vec<String>,
    /// For each input.
    pub feeds: Vec<Feed>,
    /// The numbers of the columns to copy to the output.
    pub keys: Vec<usize>,
}

pub enum Feed {
    Direct(Field),
    /// The features of a `tf.Example`, which is made from each row.
    Example(Vec<Field>),
}

impl Feed {
    pub fn is_fed(&self) -> bool {
        !matches!(self, Feed::Direct(field) if field.columns.is_empty() && field.fill.is_none())
    }
}

struct Mapper<'a> {
    settings: &'a Settings,
    /// `None` if no file has rows.
    file: Option<&'a Opened>,
    /// The inputs and features.
    targets: Vec<String>,
    columns: Vec<String>,
    notes: &'a mut Vec<String>,
}

impl Mapping {
    /// Each guess is added to `notes`.
    pub fn new(
        function: &Function,
        settings: &Settings,
        file: Option<&Opened>,
        notes: &mut Vec<String>,
    ) -> Result<Mapping> {
        let inputs = function.signature.inputs();
        let features = function.examples.iter().flat_map(|input| &input.features);
        let targets = inputs.iter().map(TensorSpec::name).chain(features.map(|x| &*x.name));
        let targets = targets.map(str::to_owned).collect();
        let mut mapper = Mapper { settings, file, targets, columns: Vec::new(), notes };
        mapper.check_names("--column", &settings.columns)?;
        mapper.check_names("--fill", &settings.fills)?;
        let keys = settings.keys.iter().map(|name| mapper.choose(name)).collect::<Result<_>>();
        let keys = keys.map_err(|error| error.context("--keep"))?;
        let is_only = inputs.iter().filter(|spec| !spec.has_default()).count() == 1;
        let feed = |(position, spec): (usize, &TensorSpec)| {
            let examples = function.examples.as_ref().filter(|input| input.position == position);
            match examples {
                Some(input) => mapper.examples(spec, &input.features),
                None => mapper.input(spec, is_only && !spec.has_default()).map(Feed::Direct),
            }
        };
        let feeds = inputs.iter().enumerate().map(feed).collect::<Result<_>>()?;
        Ok(Mapping { columns: mapper.columns, feeds, keys })
    }
}

impl<'a> Mapper<'a> {
    fn check_names(&self, flag: &str, pairs: &[(String, String)]) -> Result<()> {
        for (at, (name, _)) in pairs.iter().enumerate() {
            let known = listed(&self.targets);
            ensure!(
                self.targets.contains(name),
                "{flag}: the model takes no '{name}', only {known}"
            );
            ensure!(given(&pairs[..at], name).is_none(), "{flag}: '{name}' is given twice");
        }
        Ok(())
    }

    fn names(&self) -> &'a [String] {
        self.file.map_or(&[], |file| file.reader.names())
    }

    fn has(&self, name: &str) -> bool {
        let found = self.file.and_then(|file| file.find(name));
        found.is_some_and(|known| known == name || !self.targets.contains(known))
    }

    fn format(&self) -> Option<Format> {
        self.file.map(|file| file.format)
    }

    fn has_header(&self) -> bool {
        self.format().is_some_and(Format::has_header)
    }

    fn is_mentioned(&self, name: &str) -> bool {
        given(&self.settings.columns, name).or(given(&self.settings.fills, name)).is_some()
    }

    /// The number that a column of the file has in a row.
    fn choose(&mut self, name: &str) -> Result<usize> {
        match self.file.is_none_or(|file| file.may_have(name)) {
            true => Ok(self.number(name)),
            false => Err(no_column(self.names(), name)),
        }
    }

    fn number(&mut self, name: &str) -> usize {
        self.columns.iter().position(|chosen| chosen == name).unwrap_or_else(|| {
            self.columns.push(name.to_owned());
            self.columns.len() - 1
        })
    }

    fn examples(&mut self, spec: &TensorSpec, features: &[Feature]) -> Result<Feed> {
        let names_feature = features.iter().any(|feature| self.is_mentioned(&feature.name));
        let is_feature = features.iter().any(|feature| feature.name == spec.name());
        let has_column = !is_feature && (self.is_mentioned(spec.name()) || self.has(spec.name()));
        if self.format() == Some(Format::TfRecord) && !names_feature && !has_column {
            return self
                .field(input_field(spec), Some(vec![WHOLE_ROW.to_owned()]))
                .map(Feed::Direct);
        }
        if features.is_empty() || (has_column && !names_feature) {
            return self.input(spec, true).map(Feed::Direct);
        }
        let (mut fields, mut absent) = (Vec::new(), Vec::new());
        for &Feature { ref name, dtype, count, is_required } in features {
            let field = new_field("feature", name, dtype, count != Some(1), is_required);
            let columns = self.find(&field)?;
            absent.extend((columns.is_none() && !self.is_mentioned(name)).then(|| name.clone()));
            fields.push(self.field(field, columns)?);
        }
        let (wanted, found) = (listed(&absent), listed(self.names()));
        ensure!(
            absent.len() < fields.len(),
            "the model takes the features {wanted}; the columns are {found}"
        );
        if !absent.is_empty() {
            self.notes.push(format!("the features {wanted} have no column, and are left out"));
        }
        Ok(Feed::Example(fields))
    }

    fn input(&mut self, spec: &TensorSpec, is_only: bool) -> Result<Field> {
        let field = input_field(spec);
        // Records that are no Examples have no names, and can only be meant whole.
        let is_raw = self.format() == Some(Format::TfRecord) && self.names().is_empty();
        let columns = match self.find(&field)? {
            _ if is_only && is_raw && field.dtype == DType::String => {
                Some(vec![WHOLE_ROW.to_owned()])
            }
            None if is_only && !self.is_mentioned(spec.name()) => self.all_others(spec),
            found => found,
        };
        if columns.is_none() && spec.has_default() && !self.is_mentioned(spec.name()) {
            self.notes.push(format!("{} has no column, and takes its default", field.title));
        }
        self.field(field, columns)
    }

    /// Completes `field` with its fill, and with the columns that were found for it.
    fn field(&mut self, mut field: Field, columns: Option<Vec<String>>) -> Result<Field> {
        let Field { title, name, .. } = &field;
        let fill = given(&self.settings.fills, name).map(str::to_owned);
        let columns = match columns {
            Some(columns) => columns,
            None if field.is_required && fill.is_none() => bail!(
                InvalidArgument,
                "{title} has no column; the columns are {}; name its own with --column {name}=COLUMN",
                listed(self.names())
            ),
            None if self.has_header() => Vec::new(),
            // A later row may have it.
            None => vec![name.clone()],
        };
        field.columns =
            columns.into_iter().map(|name| (name.clone(), self.number(&name))).collect();
        field.fill = fill;
        if let Some(fill) = field.fill() {
            let mut trial = Elements::new(field.dtype);
            let read = field.read_single(fill, &mut Scratch::default(), &mut trial);
            read.map_err(|error| error.context(format_args!("--fill {}", field.name)))?;
        }
        Ok(field)
    }

    /// The columns that the user names for a field, or that are named after it.
    fn find(&mut self, field: &Field) -> Result<Option<Vec<String>>> {
        if let Some(text) = given(&self.settings.columns, &field.name) {
            let named = self.named(text);
            return named
                .map(Some)
                .map_err(|error| error.context(format_args!("--column {}", field.name)));
        }
        if self.has(&field.name) || self.names().is_empty() {
            return Ok(Some(vec![field.name.clone()]));
        }
        Ok(self.numbered(&field.name).filter(|_| field.takes_list))
    }

    /// `a`, `a,b,c` or `a..c`.
    fn named(&mut self, text: &str) -> Result<Vec<String>> {
        let (names, mut columns) = (self.names(), Vec::new());
        let parts = if self.has(text) { vec![text] } else { text.split(',').collect() };
        for part in parts {
            match part.split_once("..").filter(|_| !self.has(part) && !names.is_empty()) {
                Some((first, last)) => {
                    let at = |name| {
                        names.iter().position(|x| x == name).ok_or_else(|| no_column(names, name))
                    };
                    let range = names.get(at(first)?..=at(last)?).filter(|range| !range.is_empty());
                    columns.extend_from_slice(range.ok_or_else(|| {
                        error!(InvalidArgument, "column '{last}' comes before '{first}'")
                    })?);
                }
                None => columns.push(self.choose(part).map(|_| part.to_owned())?),
            }
        }
        Ok(columns)
    }

    /// `x_0`, `x_1` and so on, or the same from 1, in the order of their numbers.
    fn numbered(&self, name: &str) -> Option<Vec<String>> {
        let index = |column: &str| {
            let (start, rest) = column.split_at_checked(name.len())?;
            let digits = rest.trim_start_matches(['_', '.', '[']).trim_end_matches(']');
            digits.parse::<usize>().ok().filter(|_| start.eq_ignore_ascii_case(name))
        };
        let free = self.names().iter().filter(|column| !self.targets.contains(column));
        let mut found = Vec::from_iter(free.filter_map(|column| Some((index(column)?, column))));
        found.sort();
        let first = found.first()?.0;
        let has_no_gap =
            first <= 1 && found.iter().zip(first..).all(|(found, index)| found.0 == index);
        has_no_gap.then(|| found.into_iter().map(|(_, column)| column.clone()).collect())
    }

    /// For a model's only input: the columns that are not keys, if they can only be meant for it.
    fn all_others(&mut self, spec: &TensorSpec) -> Option<Vec<String>> {
        if self.format() == Some(Format::JsonLines) && self.names() == [WHOLE_ROW] {
            return Some(vec![WHOLE_ROW.to_owned()]);
        }
        let is_free = |name: &&String| {
            let is_other = self
                .settings
                .keys
                .iter()
                .chain(&self.targets)
                .any(|other| other.eq_ignore_ascii_case(name));
            !is_other && !INDEX_COLUMNS.contains(&name.as_str())
        };
        let free = Vec::from_iter(self.names().iter().filter(is_free).cloned());
        let numbers = free.iter().filter(|name| number(name.as_bytes()).is_ok()).count();
        let are_positions = free.iter().all(|name| name.parse::<usize>().is_ok());
        let fills = |dims: &[Option<usize>]| {
            let sizes = [dims.get(1..).and_then(known_size), known_size(dims)];
            sizes.contains(&Some(free.len()))
        };
        // Some numbers among the names are more likely a damaged first row than a header.
        let is_clear =
            are_positions || (numbers == 0 && free.len() > 1 && spec.shape().is_some_and(fills));
        if !self.has_header() || spec.dtype() == Some(DType::String) || !is_clear {
            return None;
        }
        let (first, last, name) = (free.first()?, free.last()?, spec.name());
        self.notes.push(format!(
            "input '{name}' takes the columns from '{first}' to '{last}', in the file's order"
        ));
        Some(free)
    }
}

fn given<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn input_field(spec: &TensorSpec) -> Field {
    let dtype = spec.dtype().expect("an input without a dtype is refused");
    let takes_list = match spec.shape() {
        Some([Some(2..)]) => true,
        Some(dims) => dims.iter().skip(1).any(|&size| size != Some(1)),
        None => dtype != DType::String,
    };
    new_field("input", spec.name(), dtype, takes_list, !spec.has_default())
}

fn new_field(noun: &str, name: &str, dtype: DType, takes_list: bool, is_required: bool) -> Field {
    let (title, name) = (format!("{noun} '{name}'"), name.to_owned());
    Field { title, name, dtype, takes_list, is_required, columns: Vec::new(), fill: None }
}
