use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tench::{Isa, LoadOptions, Tensor};

use crate::support::{fixture, int, vector};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it hands every request on to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations_of<T>(work: impl FnOnce() -> T) -> usize {
    let before = ALLOCATIONS.get();
    drop(work());
    ALLOCATIONS.get() - before
}

#[track_caller]
fn assert_allocates_only_its_output(model: &str, signature: &str, inputs: &[(&str, Tensor)]) {
    let one_tensor = allocations_of(|| vector(&[1.0]));
    for isa in Isa::supported() {
        // On one thread, all allocations are counted.
        let model = LoadOptions::new().isa(isa).threads(1).load(fixture(model)).unwrap();
        let call = || model.signature(signature).unwrap().call(inputs.iter().cloned()).unwrap();
        let counts = [(); 6].map(|()| allocations_of(call));
        assert!(counts[3..].iter().all(|&count| count <= one_tensor), "{isa}: {counts:?}");
    }
}

#[test]
fn a_warm_call_allocates_only_its_output() {
    assert_allocates_only_its_output("stateful", "scale", &[("x", vector(&[1.0, 2.0]))]);
}

#[test]
fn a_shape_that_contradicts_the_declared_one_costs_no_allocation() {
    assert_allocates_only_its_output("stateful", "scale", &[("x", vector(&[1.0]))]);
}

#[test]
fn writing_a_variable_reuses_its_old_buffer() {
    let inputs = [("x", vector(&[1.0, 2.0])), ("index", int(0))];
    assert_allocates_only_its_output("stateful", "add_then_pick", &inputs);
}

#[test]
fn the_trips_of_a_compiled_loop_allocate_nothing() {
    let tokens = Tensor::new(&[2, 50], &[3i32; 100]).unwrap();
    assert_allocates_only_its_output("control_flow", "recurrent", &[("tokens", tokens)]);
}

#[test]
fn the_trips_of_a_host_loop_allocate_nothing() {
    let word = Tensor::from_strings(&[], ["a string keeps the loop on the host"]).unwrap();
    let inputs = [("x", vector(&[1.0, 2.0])), ("n", int(50)), ("word", word)];
    assert_allocates_only_its_output("control_flow", "count_on_host", &inputs);
}
