/* The outside end of a sensor's link. awp_edge.link gives it its manners. */
#include "native.h"

#include <fcntl.h>

#include "awp_sensor.h"

typedef struct {
    PyObject_HEAD
    awp_sensor sensor;
    unsigned forks; /* fork_count when it was last used: a child that merely inherits a link must not unlock it */
} Sensor;

static int sensor_init(Sensor *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const char *name;
    long long timeout_ns;
    if (self->sensor.link.page) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "sL", &name, &timeout_ns)) return -1;
    self->forks = fork_count;
    if (awp_sensor_open(&self->sensor, name, timeout_ns)) return 0;
    return PyErr_Format(error_type, "%s", self->sensor.link.why), -1;
}

static PyObject *sensor_write(Sensor *self, PyObject *args) {
    PyArrayObject *given;
    awp_array array = {0};
    long long captured_ns;
    if (!PyArg_ParseTuple(args, "O!sL", &PyArray_Type, &given, &array.dtype, &captured_ns)) return NULL;
    if (!self->sensor.link.page) return PyErr_Format(error_type, "the link is closed");
    if (!PyArray_IS_C_CONTIGUOUS(given)) return PyErr_Format(PyExc_ValueError, "the array is not contiguous");
    array.data = PyArray_DATA(given);
    array.rank = (size_t)PyArray_NDIM(given);
    for (size_t axis = 0; axis < array.rank && axis < AWP_MAX_RANK; axis++) array.shape[axis] = (size_t)PyArray_DIM(given, (int)axis);
    self->forks = fork_count;
    bool written = awp_sensor_write(&self->sensor, &array, captured_ns);
    if (self->sensor.mismatched) return PyErr_Format(PyExc_ValueError, "%s", self->sensor.link.why);
    return PyBool_FromLong(written);
}

static void shut(Sensor *self) {
    if (!self->sensor.link.page) return;
    if (self->forks == fork_count) fcntl(self->sensor.link.fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    awp_sensor_close(&self->sensor);
}

static PyObject *sensor_close(Sensor *self, PyObject *Py_UNUSED(args)) {
    shut(self);
    Py_RETURN_NONE;
}

static void sensor_dealloc(Sensor *self) {
    shut(self);
    free_instance((PyObject *)self);
}

static PyObject *get_why(Sensor *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat("%s", self->sensor.link.why ? self->sensor.link.why : "");
}

static PyGetSetDef attributes[] = {{"why", (getter)get_why, NULL, NULL, NULL}, {0}};

static PyMethodDef methods[] = {
    {"write", METHOD(sensor_write), METH_VARARGS, NULL},
    {"close", METHOD(sensor_close), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot sensor_slots[] = {
    {Py_tp_init, sensor_init}, {Py_tp_dealloc, sensor_dealloc}, {Py_tp_methods, methods}, {Py_tp_getset, attributes}, {0},
};

PyType_Spec link_sensor_spec = {"awp_edge._native.LinkSensor", sizeof(Sensor), 0, Py_TPFLAGS_DEFAULT, sensor_slots};
