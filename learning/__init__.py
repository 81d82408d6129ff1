"""Arrays in, a model out, arrays in again: no pictures, no SQL, no HTTP."""
