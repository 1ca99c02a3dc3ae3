/* Sender: a setpoint, which over shared memory is one call with no Python in it.
 * Whenever it has no topic it asks its Python subclass, awp_edge.Servo. */
#include "native.h"

enum { MAX_NAMES = 5 * 64 }; /* an impedance of the largest body */

typedef struct {
    PyObject_HEAD
    Pulse *pulse;
    PyObject *names; /* of a setpoint's values */
    Py_ssize_t count;
    Topic *topic; /* NULL also once the action is over */
    unsigned long long seq;
} Sender;

static int sender_init(Sender *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *pulse, *names;
    if (self->pulse) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "O!O!", pulse_type, &pulse, &PyTuple_Type, &names)) return -1;
    self->count = PyTuple_Size(names);
    if (self->count > MAX_NAMES)
        return PyErr_Format(PyExc_ValueError, "a setpoint has at most %d values", MAX_NAMES), -1;
    self->pulse = (Pulse *)Py_NewRef(pulse);
    self->names = Py_NewRef(names);
    return 0;
}

static void sender_dealloc(Sender *self) {
    Py_XDECREF((PyObject *)self->pulse);
    Py_XDECREF((PyObject *)self->topic);
    Py_XDECREF(self->names);
    free_instance((PyObject *)self);
}

static PyArrayObject *as_doubles(PyObject *value) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (PyArray_CheckExact(value) && PyArray_TYPE(array) == NPY_DOUBLE && PyArray_ISCARRAY_RO(array))
        return (PyArrayObject *)Py_NewRef(value);
    return (PyArrayObject *)PyArray_FROMANY(value, NPY_DOUBLE, 0, 0, NPY_ARRAY_CARRAY_RO);
}

/* Returns an array that has one finite number for each name. */
static inline PyArrayObject *as_vector(Sender *self, PyObject *value, const char *what) {
    PyArrayObject *array = as_doubles(value);
    if (!array) return NULL;
    if (PyArray_NDIM(array) == 1 && PyArray_DIM(array, 0) == self->count) {
        const double *values = PyArray_DATA(array);
        Py_ssize_t finite = 0;
        while (finite < self->count && isfinite(values[finite])) finite++;
        if (finite == self->count) return array;
        PyErr_Format(PyExc_ValueError, "the %s of %S is not finite", what, PyTuple_GetItem(self->names, finite));
    } else {
        PyErr_Format(PyExc_ValueError, "a %s is a flat list of %zd numbers, for %S; this has %zd in %d dimensions", what,
                     self->count, self->names, PyArray_SIZE(array), PyArray_NDIM(array));
    }
    Py_DECREF((PyObject *)array);
    return NULL;
}

static inline PyObject *send_values(Sender *self, const double *values, Py_ssize_t count) {
    Py_ssize_t bytes = count * (Py_ssize_t)sizeof(double);
    awp_result result = AWP_ENDED;
    if (self->topic)
        result = topic_write(self->topic, self->seq + 1, awp_now_ns() + self->pulse->offset_ns, values, (size_t)bytes);
    if (result == AWP_ENDED) return PyObject_CallMethod((PyObject *)self, "_send_bytes", "y#", values, bytes);
    if (result != AWP_OK) return raise_result(result);
    self->seq++;
    self->pulse->seen = true;
    Py_RETURN_NONE;
}

static PyObject *send_with_velocity(Sender *self, const double *position, PyObject *value) {
    PyArrayObject *velocity = as_vector(self, value, "velocity");
    if (!velocity) return NULL;
    double values[2 * MAX_NAMES];
    size_t bytes = (size_t)self->count * sizeof(double);
    memcpy(values, position, bytes);
    memcpy(values + self->count, PyArray_DATA(velocity), bytes);
    Py_DECREF((PyObject *)velocity);
    return send_values(self, values, 2 * self->count);
}

static PyObject *sender_send(Sender *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    if (!self->pulse) return PyErr_Format(PyExc_TypeError, "not initialized");
    Py_ssize_t given = positional + (keywords ? PyTuple_Size(keywords) : 0);
    if (positional < 1 || given > 2 ||
        (given > positional && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "velocity")))
        return PyErr_Format(PyExc_TypeError, "a stream of positions takes send(position, /, velocity=None)");
    PyArrayObject *position = as_vector(self, args[0], "setpoint");
    if (!position) return NULL;
    PyObject *result = given == 1 || args[1] == Py_None ? send_values(self, PyArray_DATA(position), self->count)
                                                        : send_with_velocity(self, PyArray_DATA(position), args[1]);
    Py_DECREF((PyObject *)position);
    return result;
}

static int set_topic(Sender *self, PyObject *value, void *Py_UNUSED(closure)) {
    return assign_topic(&self->topic, value, true);
}

static PyMethodDef sender_methods[] = {{"send", METHOD(sender_send), METH_FASTCALL | METH_KEYWORDS, NULL}, {0}};

static PyMemberDef sender_members[] = {{"seq", T_ULONGLONG, offsetof(Sender, seq), 0, NULL}, {0}};

static PyGetSetDef sender_attributes[] = {{"_topic", NULL, (setter)set_topic, NULL, NULL}, {0}};

static PyType_Slot sender_slots[] = {
    {Py_tp_init, sender_init},       {Py_tp_dealloc, sender_dealloc},   {Py_tp_methods, sender_methods},
    {Py_tp_members, sender_members}, {Py_tp_getset, sender_attributes}, {0},
};

PyType_Spec sender_spec = {"awp_edge._native.Sender", sizeof(Sender), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                           sender_slots};
