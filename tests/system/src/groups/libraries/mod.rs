//! Libraries, as people use them. Each case is one source that runs natively and in a host, against real servers, and
//! the two results must be equal. A language's cases are one handler in `tests/libraries/`, whose input names the case.

mod compare;
mod manual;
mod servers;

mod go;
mod js;
mod python;
mod rust;
