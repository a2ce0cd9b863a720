//! `ClientBuffer`: the state behind `ClientConsumer`.

use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::py::arg;
use crate::py::message::Message;
use crate::py::packets::{self, Packet};
use crate::sim::{Client, Request};
use crate::wire::{self, Delivery, Expired, FlowCredit, ForceDelivery};

#[pyfunction]
pub fn check_window(value: &Bound<'_, PyAny>) -> PyResult<i32> {
    arg::integer(value, "window", FlowCredit::DISABLE..=i32::MAX)
}

#[pyclass(module = "artemis_flow._native.sim", frozen)]
pub struct ClientBuffer {
    consumer_id: i64,
    client: Mutex<Client>,
}

#[pymethods]
impl ClientBuffer {
    #[new]
    fn new(
        #[pyo3(from_py_with = check_window)] window: i32,
        #[pyo3(from_py_with = arg::consumer_id)] consumer_id: i64,
    ) -> Self {
        Self { consumer_id, client: Client::new(window).into() }
    }

    #[getter]
    fn buffered_count(&self) -> usize {
        self.client.lock().buffered_count()
    }

    #[getter]
    fn buffered_bytes(&self) -> usize {
        self.client.lock().buffered_bytes()
    }

    #[getter]
    fn waiting(&self) -> bool {
        self.client.lock().is_waiting()
    }

    fn deliver(&self, packet: &Bound<'_, PyAny>) -> PyResult<()> {
        let refusal = || arg::wrong_type(packet, "delivery", "a Delivery or a packet that delivers");
        let received = packet.cast::<Packet>().map_err(|_| refusal())?.get().as_received()?.into_owned();
        let delivery = Delivery::try_from(received).map_err(|_| refusal())?;
        self.client.lock().deliver(delivery);
        Ok(())
    }

    fn receive(&self, immediate: bool, read_body: bool, now: &Bound<'_, PyAny>) -> PyResult<Option<Message>> {
        let now = arg::integer(now, "expiry_clock", 0..=i64::MAX)?;
        let receive = if immediate { Client::receive_immediate } else { Client::receive };
        let received = receive(&mut self.client.lock(), read_body, now);
        Ok(received.map(|received| Message(received.assemble())))
    }

    fn time_out(&self) {
        self.client.lock().time_out();
    }

    fn change_listener(&self, listening: bool) {
        self.client.lock().change_listener(listening);
    }

    fn clear(&self) {
        self.client.lock().clear();
    }

    fn take_packets<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let consumer_id = self.consumer_id;
        let packet = |request| match request {
            Request::Credit(credits) => FlowCredit { consumer_id, credits }.into(),
            Request::ForceDelivery { sequence } => ForceDelivery { consumer_id, sequence }.into(),
            Request::Expire { message_id } => Expired { consumer_id, message_id }.into(),
        };
        let values: Vec<wire::Packet> = self.client.lock().drain_requests().map(packet).collect();
        values.into_iter().map(|value| packets::from_value(py, value, 0)).collect()
    }
}
