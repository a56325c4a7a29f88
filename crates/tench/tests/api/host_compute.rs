//! Graphs in which TensorFlow has already split off the ops that run outside a compiled function.

use tench::{Code, Model, Result, Tensor};

use crate::support::{assert_fails, fetch, floats, function, graphs_with, vector, words};

/// `x * 2`, then the host's answer, plus 1.
const COMPILED: &str = "
    double = AddV2 x x
    ask = XlaHostCompute double:z:0 key='host_compute_channel_g' Toutputs=DT_FLOAT
    one = f32[] 1
    y = AddV2 ask:outputs:0 one:output:0";

/// To a string, with a suffix that only the host reads, and back.
const HOST: &str = "
    receive = _XlaRecvAtHost key key='host_compute_channel_g' device_ordinal=0 Toutputs=DT_FLOAT
    text = AsString receive
    joined = StringJoin text suffix N=2
    back = StringToNumber joined
    send = _XlaSendFromHost back key key='host_compute_channel_g' device_ordinal=0";

fn split(compiled: &str, host: &str) -> impl Iterator<Item = Model> + use<> {
    let main = format!(
        "x = feed f32\n suffix = feed string\n key = feed string
         v = VarHandleOp dtype=DT_FLOAT
         {host}
         y = XlaLaunch x v function=@f Tresults=DT_FLOAT
         plain = Neg x
         read = ReadVariableOp v"
    );
    graphs_with(&main, &[function("f", "x v", compiled, "y:z:0")])
}

fn run(model: &Model, suffix: &str) -> Result<Tensor> {
    fetch(model, "y", &[("x", vector(&[2.0])), ("suffix", words(&[suffix]))])
}

#[test]
fn i1_and_i3_the_halves_meet_on_their_key_and_a_failure_reaches_the_caller() {
    for model in split(COMPILED, HOST) {
        assert_eq!(floats(run(&model, "")), [5.0]);
        assert_fails(run(&model, "junk"), Code::InvalidArgument, &["StringToNumber"]);
        assert_eq!(floats(run(&model, "e1")), [41.0]);
    }
}

#[test]
fn rule_i_the_device_ordinal_picks_the_host_part_and_unused_ends_are_pruned() {
    let other = "
        receive1 = _XlaRecvAtHost key key='host_compute_channel_g' device_ordinal=1 Toutputs=DT_FLOAT
        minus = Neg receive1
        send1 = _XlaSendFromHost minus key key='host_compute_channel_g' device_ordinal=1
        sequencer = Identity x ^send ^send1";
    let host = format!("{HOST}{other}");
    for (core, expected) in [(0, 5.0), (1, -3.0)] {
        let compiled = COMPILED.replace("Toutputs", &format!("tpu_core={core} Toutputs"));
        for model in split(&compiled, &host) {
            assert_eq!(floats(run(&model, "")), [expected]);
            let x = [("x", vector(&[2.0]))];
            assert_eq!(floats(fetch(&model, "sequencer", &x)), [2.0]);
            assert_fails(fetch(&model, "minus", &x), Code::Internal, &["'minus'", "waits"]);
        }
    }
}

#[test]
fn rule_i_values_and_groups_keep_their_order() {
    let compiled = "
        set = AssignVariableOp v x
        ten = f32[] 10
        first = XlaHostCompute x ten:output:0 key='a' Toutputs=DT_FLOAT,DT_FLOAT
        note = XlaHostCompute first:outputs:1 key='b' Toutputs=
        now = ReadVariableOp v ^note
        y = Mul first:outputs:0 now:value:0";
    let host = "
        receive_b = _XlaRecvAtHost key key='b' Toutputs=DT_FLOAT
        sum = AddV2 receive_b square
        add = AssignAddVariableOp v sum
        receive_a = _XlaRecvAtHost key key='a' Toutputs=DT_FLOAT,DT_FLOAT
        difference = Sub receive_a:1 receive_a:0
        square = Mul receive_a:0 receive_a:0
        send_a = _XlaSendFromHost difference square key key='a'";
    for model in split(compiled, host) {
        assert_eq!(floats(run(&model, "")), [8.0 * (2.0 + 4.0 + 4.0)]);
    }
}

#[test]
fn rule_i_halves_that_do_not_fit_are_errors_and_never_hang() {
    let cases = [
        ("back key key=", "back back key key=", Code::Internal, "waits for 1 values"),
        ("0 Toutputs=DT_FLOAT", "0 Toutputs=DT_FLOAT,DT_FLOAT", Code::Internal, "receives 2"),
        ("AsString receive", "AsString receive:3", Code::Internal, "value 3"),
        ("channel_g", "channel_h", Code::Unimplemented, "host_compute_channel_g"),
        ("AsString receive", "AsString y", Code::InvalidArgument, "cycle"),
    ];
    for (old, new, code, part) in cases {
        let model = split(COMPILED, &HOST.replace(old, new)).next().unwrap();
        assert_fails(run(&model, ""), code, &[part]);
        assert_eq!(floats(fetch(&model, "plain", &[("x", vector(&[2.0]))])), [-2.0]);
    }
}

#[test]
fn rule_i_both_halves_in_a_loop_make_the_same_trips() {
    let step = "
        key = Placeholder dtype=DT_STRING
        ask = XlaHostCompute x key='g' Toutputs=DT_FLOAT
        receive = _XlaRecvAtHost key:output:0 key='g' Toutputs=DT_FLOAT
        text = AsString receive:outputs:0
        back = StringToNumber text:output:0
        send = _XlaSendFromHost back:output:0 key:output:0 key='g'
        y = AddV2 ask:outputs:0 x";
    let library = [
        function("step", "x", step, "y:z:0"),
        function("small", "x", "limit = f32[] 10\n y = Less x limit:output:0", "y:z:0"),
    ];
    let lines = "x = feed f32\n y = While x cond=@small body=@step _XlaMustCompile=true";
    for model in graphs_with(lines, &library) {
        let run = |x: f32| floats(fetch(&model, "y", &[("x", Tensor::scalar(x))]));
        assert_eq!([run(3.0), run(11.0)], [[12.0], [11.0]]);
    }
}
