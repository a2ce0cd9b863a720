//! Property values between Python and Core. `artemis_flow.properties` has a class for each type that Python lacks.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyMapping, PyMemoryView, PyString};

use super::arg;
use super::convert::ToPython;
use super::errors::{ArgumentError, OutOfRangeError};
use crate::wire::{MAX_BODY_SIZE, Properties, Value};

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("artemis_flow.properties")?.getattr(name)
}

pub fn from_python(mapping: &Bound<'_, PyAny>) -> PyResult<Properties> {
    let mapping = mapping.cast::<PyMapping>().map_err(|_| arg::wrong_type(mapping, "properties", "a mapping"))?;
    let entry = |item: Bound<'_, PyAny>| {
        let name = arg::simple_string(&item.get_item(0)?, "a property's name")?;
        let value = value_from_python(&item.get_item(1)?, &format!("the property {name:?}"))?;
        Ok((name, value))
    };
    // Many names can share one long value, so the lengths are added up before anything is copied.
    let least_size = mapping.values()?.iter().map(|value| value.len().unwrap_or(0)).fold(0, usize::saturating_add);
    if least_size > MAX_BODY_SIZE {
        let text = format!("the properties take at least {least_size} bytes; the limit is {MAX_BODY_SIZE}");
        return Err(ArgumentError::new_err(text));
    }
    mapping.items()?.iter().map(entry).collect()
}

fn value_from_python(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Value> {
    let is = |core_type| value.is_instance(&class(value.py(), core_type)?);
    Ok(if value.is_none() {
        Value::Null
    } else if value.is_instance_of::<PyBool>() {
        Value::Bool(value.extract()?)
    } else if value.is_instance_of::<PyInt>() {
        match () {
            () if is("Byte")? => Value::Byte(arg::integer(value, name, i8::MIN..=i8::MAX)?),
            () if is("Short")? => Value::Short(arg::integer(value, name, i16::MIN..=i16::MAX)?),
            () if is("Int")? => Value::Int(arg::integer(value, name, i32::MIN..=i32::MAX)?),
            () => Value::Long(arg::integer(value, name, i64::MIN..=i64::MAX)?),
        }
    } else if let Ok(number) = value.cast::<PyFloat>().map(|number| number.value()) {
        match number as f32 {
            _ if !is("Float")? => Value::Double(number.to_bits()),
            narrow if narrow.is_finite() == number.is_finite() => Value::Float(narrow.to_bits()),
            _ => return Err(OutOfRangeError::new_err(format!("{name} is too large for a 32-bit Float: {number:e}"))),
        }
    } else if is("Char")? {
        let unit = value.py().import("builtins")?.call_method1("ord", (value,)).and_then(|unit| unit.extract());
        Value::Char(unit.map_err(|_| ArgumentError::new_err(format!("{name} is a Char, and must be one UTF-16 unit")))?)
    } else if value.is_instance_of::<PyString>() {
        Value::String(arg::simple_string(value, name)?)
    } else if PyMemoryView::from(value).is_ok() {
        Value::Bytes(arg::owned_bytes(value, name)?)
    } else {
        return Err(arg::wrong_type(value, name, "None, bool, int, float, str or bytes"));
    })
}

pub fn to_python<'py>(py: Python<'py>, properties: &Properties) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in properties.iter() {
        let value = match value {
            Value::Null => py.None().into_bound_py_any(py),
            Value::Bool(value) => value.to_python(py),
            Value::Byte(value) => class(py, "Byte")?.call1((value,)),
            Value::Bytes(value) => value.to_python(py),
            Value::Short(value) => class(py, "Short")?.call1((value,)),
            Value::Int(value) => class(py, "Int")?.call1((value,)),
            Value::Long(value) => value.to_python(py),
            Value::Float(bits) => class(py, "Float")?.call1((f32::from_bits(bits),)),
            Value::Double(bits) => f64::from_bits(bits).into_bound_py_any(py),
            Value::String(value) => value.to_python(py),
            Value::Char(unit) => class(py, "Char")?.call1((py.import("builtins")?.call_method1("chr", (unit,))?,)),
        };
        dict.set_item(name.to_string(), value?)?;
    }
    Ok(dict)
}
