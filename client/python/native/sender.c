/* Sender: a joint setpoint, which over shared memory is one call with no Python in it.
 * Whenever it has no topic it asks its Python subclass, awp_edge.Servo. */
#include "native.h"

typedef struct {
    PyObject_HEAD
    Pulse *pulse;
    PyObject *names;
    Topic *topic; /* NULL also once the action is over */
    unsigned long long seq;
} Sender;

static int sender_init(Sender *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *pulse, *names;
    if (self->pulse) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "O!O!", pulse_type, &pulse, &PyTuple_Type, &names)) return -1;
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

static PyObject *send_checked(Sender *self, PyArrayObject *array) {
    Py_ssize_t joints = PyTuple_Size(self->names), bytes = joints * (Py_ssize_t)sizeof(double);
    if (PyArray_NDIM(array) != 1 || PyArray_DIM(array, 0) != joints)
        return PyErr_Format(PyExc_ValueError,
                            "a setpoint is a flat list of %zd positions, one for each joint; this has %zd in %d dimensions",
                            joints, PyArray_SIZE(array), PyArray_NDIM(array));
    const double *positions = PyArray_DATA(array);
    for (Py_ssize_t joint = 0; joint < joints; joint++)
        if (!isfinite(positions[joint]))
            return PyErr_Format(PyExc_ValueError, "the setpoint of %S is not finite", PyTuple_GetItem(self->names, joint));

    awp_result result = AWP_ENDED;
    if (self->topic)
        result = topic_write(self->topic, self->seq + 1, awp_now_ns() + self->pulse->offset_ns, positions, (size_t)bytes);
    if (result == AWP_ENDED) return PyObject_CallMethod((PyObject *)self, "_send_bytes", "y#", positions, bytes);
    if (result != AWP_OK) return raise_result(result);
    self->seq++;
    self->pulse->seen = true;
    Py_RETURN_NONE;
}

static PyObject *sender_send(Sender *self, PyObject *value) {
    if (!self->pulse) return PyErr_Format(PyExc_TypeError, "not initialized");
    PyArrayObject *array = as_doubles(value);
    if (!array) return NULL;
    PyObject *result = send_checked(self, array);
    Py_DECREF((PyObject *)array);
    return result;
}

static int set_topic(Sender *self, PyObject *value, void *Py_UNUSED(closure)) {
    return assign_topic(&self->topic, value, true);
}

static PyMethodDef sender_methods[] = {{"send", METHOD(sender_send), METH_O, NULL}, {0}};

static PyMemberDef sender_members[] = {{"seq", T_ULONGLONG, offsetof(Sender, seq), 0, NULL}, {0}};

static PyGetSetDef sender_attributes[] = {{"_topic", NULL, (setter)set_topic, NULL, NULL}, {0}};

static PyType_Slot sender_slots[] = {
    {Py_tp_init, sender_init},       {Py_tp_dealloc, sender_dealloc},   {Py_tp_methods, sender_methods},
    {Py_tp_members, sender_members}, {Py_tp_getset, sender_attributes}, {0},
};

PyType_Spec sender_spec = {"awp_edge._native.Sender", sizeof(Sender), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                           sender_slots};
