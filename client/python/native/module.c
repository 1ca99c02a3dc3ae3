#define AWP_IMPORTS_NUMPY
#include "native.h"

#include <pthread.h>

PyTypeObject *pulse_type, *topic_type, *frame_type, *joint_state_type;
PyObject *error_type;
unsigned fork_count;

PyObject *raise_result(awp_result result) {
    PyErr_SetString(error_type, awp_describe(result));
    return NULL;
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static PyMemberDef pulse_members[] = {
    {"offset_ns", T_LONGLONG, offsetof(Pulse, offset_ns), 0, NULL},
    {"basis_ns", T_LONGLONG, offsetof(Pulse, basis_ns), 0, NULL},
    {"seen", T_BOOL, offsetof(Pulse, seen), 0, NULL},
    {"lockstep", T_BOOL, offsetof(Pulse, lockstep), 0, NULL},
    {0},
};

static int pulse_init(Pulse *self, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    self->basis_ns = -1;
    return 0;
}

static PyType_Slot pulse_slots[] = {{Py_tp_members, pulse_members}, {Py_tp_init, pulse_init}, {0}};

PyType_Spec pulse_spec = {"awp_edge._native.Pulse", sizeof(Pulse), 0, Py_TPFLAGS_DEFAULT, pulse_slots};

/* The reference that it returns lasts as long as the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static void count_fork(void) { fork_count++; }

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "awp_edge._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
    import_array();
    pthread_atfork(NULL, NULL, count_fork);
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    error_type = PyErr_NewExceptionWithDoc("awp_edge.Error", "The base of this package's errors.", NULL, NULL);
    bool complete = PyModule_AddObjectRef(module, "Error", error_type) == 0 &&
                    (pulse_type = add_type(module, &pulse_spec, NULL)) &&
                    (topic_type = add_type(module, &topic_spec, NULL)) &&
                    (frame_type = add_type(module, &frame_spec, NULL)) &&
                    (joint_state_type = add_type(module, &joint_state_spec, frame_type)) &&
                    add_type(module, &image_spec, frame_type) &&
                    add_type(module, &sample_spec, frame_type) &&
                    add_type(module, &link_sensor_spec, NULL) &&
                    add_type(module, &receiver_spec, NULL) &&
                    add_type(module, &link_controller_spec, NULL) &&
                    add_type(module, &link_camera_spec, NULL) &&
                    add_type(module, &sender_spec, NULL);
    if (!complete) Py_CLEAR(module);
    return module;
}
