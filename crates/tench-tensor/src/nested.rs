//! Frees values that hold one another to any depth, on a stack of bounded size.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};

/// Deeper values wait until the outermost drop comes back for them.
const MOST_LEVELS: usize = 32;

thread_local! {
    static LEVEL: Cell<usize> = const { Cell::new(0) };
    static WAITING: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// A `T` that may hold further tensors, as a list of lists does.
#[derive(Clone)]
pub(crate) struct Nested<T: 'static>(Option<T>);

impl<T> From<T> for Nested<T> {
    fn from(value: T) -> Nested<T> {
        Nested(Some(value))
    }
}

impl<T> Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only a drop takes the value")
    }
}

impl<T> DerefMut for Nested<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only a drop takes the value")
    }
}

impl<T> Drop for Nested<T> {
    fn drop(&mut self) {
        let (value, level) = (self.0.take(), LEVEL.get());
        if level == MOST_LEVELS {
            // On a thread that is ending, the closure drops the value instead.
            let _ = WAITING.try_with(|waiting| waiting.borrow_mut().push(Box::new(value)));
            return;
        }
        LEVEL.set(level + 1);
        drop(value);
        if level == 0 {
            while let Ok(Some(value)) = WAITING.try_with(|waiting| waiting.borrow_mut().pop()) {
                drop(value);
            }
        }
        LEVEL.set(level);
    }
}
