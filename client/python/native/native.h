/* awp_edge._native: the per-frame path of the Python package. The GIL guards every object here. */
#ifndef AWP_NATIVE_H
#define AWP_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_21_API_VERSION /* Ubuntu 22.04 has it */
#define PY_ARRAY_UNIQUE_SYMBOL awp_numpy_api
#ifndef AWP_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "awp_edge.h"

/* Later headers take None for immortal, which it is not in 3.11. */
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* What a session's channels share with its control thread. */
typedef struct {
    PyObject_HEAD
    long long offset_ns; /* the session clock minus CLOCK_MONOTONIC */
    long long basis_ns;  /* the capture time of the newest frame read, or -1 */
    char seen;           /* the policy has shown life since the last heartbeat */
    char lockstep;
} Pulse;

/* A mapped topic. Frames that it has lent keep it alive. */
typedef struct {
    PyObject_HEAD
    void *memory;
    size_t bytes;
    awp_peer peer; /* the port and doorbell */
    awp_reader reader;
    awp_writer writer;
    void *scratch;
    long long origin_ns;
    unsigned forks; /* fork_count when it was mapped */
    char writes;
} Topic;

typedef struct {
    PyObject_HEAD
    Pulse *pulse;
    PyTypeObject *frame_type;
    PyObject *names; /* of the joints */
    npy_intp joints, shape[3];
    PyArray_Descr *dtype; /* a sensor's, with its rank and lengths */
    int rank;
    npy_intp lengths[4], row_bytes;
    PyObject *newest; /* NULL, or from when Python sets it, the last frame that any reader took */
    Topic *topic; /* NULL while Python supplies the frames */
    double spin_s;
    awp_rhythm rhythm;
    unsigned long long last_seq, frames, gaps, copies;
    char started, timed;
} Receiver;

typedef struct {
    PyObject_VAR_HEAD
    awp_frame frame;
    Receiver *source;
    PyObject *owner; /* the Topic that lent the payload, the bytes that hold it, or NULL if it follows */
    double storage[];
} Frame;

extern PyType_Spec pulse_spec, topic_spec, receiver_spec, sender_spec, frame_spec, joint_state_spec, image_spec;
extern PyType_Spec link_controller_spec, link_camera_spec;
extern PyType_Spec sample_spec, link_sensor_spec;
extern PyTypeObject *pulse_type, *topic_type, *frame_type, *joint_state_type;
extern PyObject *error_type;
extern unsigned fork_count;

/* Sets awp_edge.Error, and returns NULL. */
PyObject *raise_result(awp_result result);
/* Frees an instance of a heap type. */
void free_instance(PyObject *self);
/* The `_topic` attribute of a Receiver or Sender. */
int assign_topic(Topic **field, PyObject *value, bool writes);
PyObject *topic_end(Topic *self, PyObject *ignored);
awp_result topic_write(Topic *topic, uint64_t seq, int64_t ts_mono_ns, const void *payload, size_t bytes);
/* Takes over the frame's pin. With no owner, it copies the payload. */
PyObject *frame_new(Receiver *source, const awp_frame *frame, PyObject *owner);

#endif
