//! Diagonals and bands of matrices.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Diag", diag),
    Op::lowered("DiagPart", diag_part),
    Op::lowered("MatrixBandPart", band_part).moves(),
    Op::lowered("MatrixDiag", matrix_diag).moves(),
    Op::lowered("MatrixDiagV2", matrix_diag).moves(),
    Op::lowered("MatrixDiagV3", matrix_diag).moves(),
    Op::lowered("MatrixDiagPart", matrix_diag_part).moves(),
    Op::lowered("MatrixDiagPartV2", matrix_diag_part).moves(),
    Op::lowered("MatrixDiagPartV3", matrix_diag_part).moves(),
    Op::lowered("MatrixSetDiag", matrix_set_diag).moves(),
    Op::lowered("MatrixSetDiagV2", matrix_set_diag).moves(),
    Op::lowered("MatrixSetDiagV3", matrix_set_diag).moves(),
];

/// The row and the column of each element of a matrix.
fn coordinates<'a>(b: &'a Builder, rows: &Dim, columns: &Dim) -> [Expr<'a>; 2] {
    [0, 1].map(|axis| b.iota(DType::I64, &[rows.clone(), columns.clone()], axis))
}

/// The batch axes, the rows and the columns.
fn matrices(x: Expr) -> Result<(Vec<Dim>, Dim, Dim)> {
    expect_min_rank("the input", x, 2)?;
    let rows = x.rank() - 2;
    Ok((x.dims()[..rows].to_vec(), x.dim(rows), x.dim(rows + 1)))
}

fn diag<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    expect_min_rank("the diagonal", x, 1)?;
    let [row, column] = coordinates(cx.builder(), &x.element_count(), &x.element_count());
    cx.outputs([x.flatten().only_where(row.eq(column)).reshape(&[x.dims(), x.dims()].concat())])
}

fn diag_part<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    expect_min_rank("the input", x, 2)?;
    let half = &x.dims()[..x.rank() / 2];
    expect_shape("the input", x, &[half, half].concat())?;
    let count = Dim::product(half);
    let places = cx.builder().iota(DType::I64, std::slice::from_ref(&count), 0) * (count + 1);
    cx.outputs([x.flatten().gather(places, 0, 0).reshape(half)])
}

fn band_part<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, lower, upper] = cx.inputs()?;
    let (_, rows, columns) = matrices(x)?;
    let [row, column] = coordinates(cx.builder(), &rows, &columns);
    let within = |name: &str, count: Expr<'a>, size: Dim, distance: Expr<'a>| -> Result<_> {
        expect_rank(name, count, 0)?;
        let count = count.convert(DType::I64);
        count.le(size).require(&[], &format!("{name} must not exceed the matrix's size"));
        Ok(count.lt(0) | distance.le(count))
    };
    let below = within("num_lower", lower, rows, row - column)?;
    cx.outputs([x.only_where(below & within("num_upper", upper, columns, column - row)?)])
}

/// The diagonals `low..=high`, packed as rows with the highest first. Diagonal 1 is above the main.
struct Band {
    low: i64,
    high: i64,
    /// Whether the short diagonals above, and below, the main one are packed to the right.
    right_aligned: [bool; 2],
}

impl Band {
    /// From the input `k` of this number. The first version of each op has none.
    fn of(cx: &Lowering, input: usize) -> Lowered<Band> {
        let given = cx.all_inputs()?.get(input).copied();
        ensure!(given.is_none_or(|k| k.rank() <= 1), "k must be a scalar or a vector");
        let k = given.map_or(Ok(vec![0]), |k| cx.ints_of(k))?;
        let (&[low @ high] | &[low, high]) = &k[..] else {
            bail!(InvalidArgument, "k must have one or two elements, got {k:?}");
        };
        ensure!(low <= high, "the lower diagonal {low} is above the upper diagonal {high}");
        ensure!(i32::try_from(low).and(i32::try_from(high)).is_ok(), "k {k:?} is out of range");
        let align =
            cx.attr_or("align", if cx.op.ends_with("V3") { "RIGHT_LEFT" } else { "LEFT_LEFT" })?;
        Ok(Band {
            low,
            high,
            right_aligned: [align.starts_with("RIGHT"), align.ends_with("RIGHT")],
        })
    }

    fn count(&self) -> Dim {
        (self.high - self.low + 1).into()
    }

    fn longest(&self, rows: &Dim, columns: &Dim) -> Dim {
        (rows + self.high.min(0)).min(columns - self.low.max(0))
    }

    /// The shape of the packed diagonals of `x`. A single diagonal has no axis of its own.
    fn packed_dims(&self, x: Expr) -> Result<Vec<Dim>> {
        let (b, (mut dims, rows, columns)) = (x.builder(), matrices(x)?);
        for k in [self.low, self.high] {
            let inside = k == 0 || at_most(b, k.abs() + 1, if k < 0 { &rows } else { &columns });
            ensure!(inside, "shape {:?} has no diagonal {k}", x.example_shape());
        }
        dims.extend((self.low != self.high).then(|| self.count()));
        dims.push(self.longest(&rows, &columns));
        Ok(dims)
    }

    /// The length of each diagonal `k`, and where it starts in its packed row.
    fn extent<'a>(&self, k: Expr<'a>, rows: &Dim, columns: &Dim) -> (Expr<'a>, Expr<'a>) {
        let length = (k.min(0) + rows).min(-k.max(0) + columns);
        let [above, below] = self.right_aligned;
        let is_right = (k.gt(0) & above) | (k.lt(0) & below);
        (length, (-length + self.longest(rows, columns)).only_where(is_right))
    }

    /// `x`, with its band replaced by `packed`.
    fn written<'a>(&self, x: Expr<'a>, packed: Expr<'a>) -> Result<Expr<'a>> {
        let (batch, rows, columns) = matrices(x)?;
        let [row, column] = coordinates(x.builder(), &rows, &columns);
        let (k, longest) = (column - row, self.longest(&rows, &columns));
        let place =
            (self.high - k) * &longest + row.min(column) + self.extent(k, &rows, &columns).1;
        let flat = packed.reshape(&[&batch[..], &[longest * self.count()]].concat());
        Ok((k.ge(self.low) & k.le(self.high)).select(flat.gather(place, batch.len(), 0), x))
    }
}

fn matrix_diag<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, packed, band) = (cx.builder(), cx.input(0)?, Band::of(cx, 1)?);
    let own_axes = 1 + usize::from(band.low != band.high);
    expect_min_rank("the diagonal", packed, own_axes)?;
    let (batch, longest) =
        (&packed.dims()[..packed.rank() - own_axes], packed.dim(packed.rank() - 1));
    let least = [&longest - band.high.min(0), &longest + band.low.max(0)];
    let (mut asked, mut filler) = ([None, None], packed.like(0));
    if let [_, _, rows, columns, padding] = cx.all_inputs()?[..] {
        let sides = [cx.strict_dim_of("num_rows", rows)?, cx.strict_dim_of("num_cols", columns)?];
        asked = sides.map(|side| (!b.is_equal(&side, -1)).then_some(side));
        expect_rank("padding_value", padding, 0)?;
        filler = padding;
    }
    let sides = match asked {
        [None, None] => [0, 1].map(|_| least[0].max(&least[1])),
        _ => [0, 1].map(|i| asked[i].clone().unwrap_or_else(|| least[i].clone())),
    };
    ensure!(
        (0..2).all(|i| at_most(b, &least[i], &sides[i]))
            && (0..2).any(|i| b.unify(&least[i], &sides[i])),
        "diagonals of shape {:?} do not suit a matrix of shape {:?}",
        packed.example_shape(),
        b.examples(&sides)
    );
    if own_axes == 2 {
        expect_shape("the diagonal", packed, &packed.dims_with(batch.len(), band.count()))?;
    }
    cx.outputs([band.written(filler.broadcast_to(&[batch, &sides].concat()), packed)?])
}

fn matrix_set_diag<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, packed, band) = (cx.input(0)?, cx.input(1)?, Band::of(cx, 2)?);
    expect_shape("the diagonal", packed, &band.packed_dims(x)?)?;
    cx.outputs([band.written(x, packed)?])
}

fn matrix_diag_part<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, band) = (cx.input(0)?, Band::of(cx, 1)?);
    let filler = cx.all_inputs()?.get(2).map_or(Ok(x.like(0)), |&x| single("padding_value", x))?;
    let (result, (batch, rows, columns)) = (band.packed_dims(x)?, matrices(x)?);
    let [index, slot] = coordinates(cx.builder(), &band.count(), &band.longest(&rows, &columns));
    let k = band.high - index;
    let (length, start) = band.extent(k, &rows, &columns);
    let step = slot - start;
    let place = (step - k.min(0)) * &columns + step + k.max(0);
    let flat = x.reshape(&[&batch[..], &[rows * columns]].concat());
    let packed = (step.ge(0) & step.lt(length)).select(flat.gather(place, batch.len(), 0), filler);
    cx.outputs([packed.reshape(&result)])
}
