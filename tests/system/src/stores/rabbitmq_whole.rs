//! The cases that `rabbitmq` leaves out for the sake of time.

use super::rabbitmq::Shared;
use crate::harness::Networked;

crate::cases::further_suite!(Networked<Shared>);
