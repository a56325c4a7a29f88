mod files;
mod random;
