/* Receiver: read and poll, which over shared memory are one call with no Python in it.
 * Whenever it has no topic it asks its Python subclass, awp_edge.Channel. */
#include "native.h"

/* A signal may go to another thread, so a wait looks for Ctrl-C this often. */
enum { SIGNAL_CHECK_NS = 50 * 1000 * 1000 };
enum { REHEARSAL_INTERVAL_NS = 100 * 1000 };

static int receiver_init(Receiver *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *pulse, *type, *names;
    unsigned short height, width, depth;
    if (self->pulse) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "O!O!O!(HHH)", pulse_type, &pulse, &PyType_Type, &type, &PyTuple_Type, &names, &height,
                          &width, &depth))
        return -1;
    PyTypeObject *kind = (PyTypeObject *)type;
    if (!PyType_IsSubtype(kind, frame_type) || !(PyType_GetFlags(kind) & Py_TPFLAGS_IMMUTABLETYPE))
        return PyErr_SetString(PyExc_TypeError, "not a kind of frame"), -1;
    self->pulse = (Pulse *)Py_NewRef(pulse);
    self->frame_type = kind;
    self->names = Py_NewRef(names);
    self->joints = PyTuple_Size(names);
    memcpy(self->shape, (npy_intp[]){height, width, depth}, sizeof self->shape);
    return 0;
}

static void receiver_dealloc(Receiver *self) {
    Py_XDECREF((PyObject *)self->pulse);
    Py_XDECREF((PyObject *)self->topic);
    Py_XDECREF(self->names);
    Py_XDECREF((PyObject *)self->dtype);
    Py_XDECREF(self->newest);
    free_instance((PyObject *)self);
}

/* Gives a frame to the policy, or None for one that was overtaken while the channel changed binding. */
static PyObject *present(Receiver *self, const awp_frame *frame, PyObject *owner) {
    if (!self->pulse) return PyErr_Format(PyExc_TypeError, "not initialized");
    if (self->started && frame->header.seq <= self->last_seq) Py_RETURN_NONE;
    self->started = true;
    self->last_seq = frame->header.seq;
    self->pulse->seen = true;
    if (frame->header.ts_mono_ns > self->pulse->basis_ns) self->pulse->basis_ns = frame->header.ts_mono_ns;
    PyObject *presented = frame_new(self, frame, owner), *older = self->newest;
    if (presented && older) {
        self->newest = Py_NewRef(presented);
        Py_DECREF(older);
    }
    return presented;
}

static PyObject *leave_topic(Receiver *self) {
    Topic *topic = self->topic;
    self->topic = NULL;
    PyObject *result = topic_end(topic, NULL);
    Py_DECREF((PyObject *)topic);
    return result;
}

/* Returns None if there is no frame, and drops a topic that has ended. */
static PyObject *take(Receiver *self) {
    while (self->topic) {
        Topic *topic = self->topic;
        awp_reader *reader = &topic->reader;
        awp_frame frame;
        awp_result result = awp_reader_take(reader, &frame, topic->scratch, reader->layout.max_payload_bytes);
        if (result == AWP_EMPTY) break;
        if (result == AWP_ENDED) return leave_topic(self);
        if (result != AWP_OK) return raise_result(result);

        if (self->started && frame.header.seq > self->last_seq && !(frame.header.flags & AWP_RESYNC))
            self->gaps += frame.header.seq - self->last_seq - 1;
        self->frames++;
        /* The last pin is never kept, so a policy that holds many frames gets copies and never starves. */
        bool lent = frame.pin >= 0 && awp_reader_vacant_pins(reader) > 0;
        self->copies += frame.pin >= 0 && !lent;
        PyObject *presented = present(self, &frame, lent ? (PyObject *)topic : NULL);
        if (!lent || !presented || presented == Py_None) awp_reader_release(reader, &frame);
        if (presented != Py_None) return presented;
        Py_DECREF(presented);
    }
    Py_RETURN_NONE;
}

static PyObject *receiver_poll(Receiver *self, PyObject *Py_UNUSED(ignored)) {
    for (;;) {
        bool had_topic = self->topic;
        PyObject *frame = had_topic ? take(self) : PyObject_CallMethod((PyObject *)self, "_take_queued", NULL);
        if (frame != Py_None || had_topic == (self->topic != NULL)) return frame;
        Py_DECREF(frame);
    }
}

static bool parse_timeout(PyObject *const *args, Py_ssize_t count, PyObject *keywords, double *timeout_s) {
    Py_ssize_t named = keywords ? PyTuple_Size(keywords) : 0;
    if (count + named > 1 || (named && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "timeout") != 0))
        return PyErr_Format(PyExc_TypeError, "read() takes only a timeout, in seconds");
    *timeout_s = count + named == 0 || args[0] == Py_None ? INFINITY : PyFloat_AsDouble(args[0]);
    if (!(*timeout_s >= 0) && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "the timeout must be 0 or more");
    return *timeout_s >= 0;
}

static int64_t nanoseconds(double seconds) { return seconds > 0 ? (int64_t)(fmin(seconds, 1e9) * 1e9) : 0; }

/* Between frames, other work evicts the code that makes an array, and fetching it
 * again costs far more than running it. A reader that spins has the time to keep it cached. */
static bool rehearse(Receiver *self) {
    static const awp_joint_state blank;
    size_t bytes = offsetof(awp_joint_state, vectors) + 4 * sizeof(double) * (size_t)self->joints;
    if (bytes > sizeof blank) return true;
    awp_frame nothing = {.header.payload_bytes = (uint32_t)bytes, .payload = &blank, .pin = -1};
    PyObject *frame = frame_new(self, &nothing, NULL), *array = frame ? PyObject_GetAttrString(frame, "data") : NULL;
    Py_XDECREF(frame);
    Py_XDECREF(array);
    return array;
}

static bool wait_for_frame(Receiver *self, int64_t spin_ns, int64_t timeout_ns) {
    if (!self->topic) {
        PyObject *woken = PyObject_CallMethod((PyObject *)self, "_await_queued", "d", (double)timeout_ns / 1e9);
        Py_XDECREF(woken);
        return woken;
    }
    Topic *topic = (Topic *)Py_NewRef((PyObject *)self->topic);
    bool timed = self->timed;
    awp_rhythm rhythm = self->rhythm; /* a copy, since other threads may wait too */
    int64_t slice_ns = !timed && spin_ns > REHEARSAL_INTERVAL_NS ? REHEARSAL_INTERVAL_NS : SIGNAL_CHECK_NS;
    if (timeout_ns > slice_ns) timeout_ns = slice_ns;
    awp_result result;
    Py_BEGIN_ALLOW_THREADS
    result = timed ? awp_reader_wait_timed(&topic->reader, &rhythm, timeout_ns)
                   : awp_reader_wait(&topic->reader, spin_ns, timeout_ns);
    Py_END_ALLOW_THREADS
    self->rhythm = rhythm;
    Py_DECREF((PyObject *)topic);
    bool spins_next = timed || slice_ns == REHEARSAL_INTERVAL_NS;
    return result == AWP_OK || (PyErr_CheckSignals() == 0 && (!spins_next || rehearse(self)));
}

static PyObject *receiver_read(Receiver *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    double timeout_s;
    if (!parse_timeout(args, count, keywords, &timeout_s)) return NULL;
    for (int64_t start = 0;;) {
        PyObject *frame = receiver_poll(self, NULL);
        if (frame != Py_None) return frame;
        Py_DECREF(frame);
        int64_t now = awp_now_ns();
        if (!start) start = now;
        int64_t left_ns = nanoseconds(timeout_s) - (now - start);
        if (left_ns <= 0) return PyObject_CallMethod((PyObject *)self, "_raise_silent", "d", timeout_s);
        if (!wait_for_frame(self, nanoseconds(self->spin_s) - (now - start), left_ns)) return NULL;
    }
}

/* Reads a header's fields and a payload, which is bytes or a contiguous array, and gives them to `make`. */
static PyObject *from_tuple(Receiver *self, PyObject *args, PyObject *make(Receiver *, const awp_frame *, PyObject *)) {
    unsigned long long seq, tick;
    long long ts_mono_ns, ts_send_ns;
    awp_frame frame = {.pin = -1};
    PyObject *payload;
    const char *data;
    Py_ssize_t bytes;
    if (!self->pulse) return PyErr_Format(PyExc_TypeError, "not initialized");
    if (!PyArg_ParseTuple(args, "KLLKbbO", &seq, &ts_mono_ns, &ts_send_ns, &tick, &frame.header.flags,
                          &frame.header.fields, &payload) ||
        !PyArg_Parse(payload, "y#", &data, &bytes))
        return NULL;
    frame.header.seq = seq;
    frame.header.ts_mono_ns = ts_mono_ns;
    frame.header.ts_send_ns = ts_send_ns;
    frame.header.tick = tick;
    frame.header.payload_bytes = (uint32_t)bytes;
    frame.payload = data; /* neither kind moves while the frame refers to it */
    return make(self, &frame, payload);
}

static PyObject *receiver_make(Receiver *self, PyObject *args) { return from_tuple(self, args, frame_new); }

/* No bytecode runs between taking an item and using it, so no interrupt loses a topic and no thread overtakes a frame. */
static PyObject *receiver_take_from(Receiver *self, PyObject *queue) {
    PyObject *pop = PyObject_GetAttrString(queue, "popleft"), *result = pop ? Py_NewRef(Py_None) : NULL;
    while (result == Py_None && !self->topic && PyObject_Size(queue) > 0) {
        PyObject *item = PyObject_CallNoArgs(pop);
        Py_CLEAR(result);
        if (!item) break;
        if (PyTuple_Check(item))
            result = from_tuple(self, item, present);
        else if (PyExceptionInstance_Check(item))
            PyErr_SetObject((PyObject *)Py_TYPE(item), item);
        else if (assign_topic(&self->topic, item, false) == 0)
            result = Py_NewRef(Py_None);
        Py_DECREF(item);
    }
    Py_XDECREF(pop);
    return result;
}

static PyObject *receiver_shape_like(Receiver *self, PyObject *value) {
    PyArrayObject *model = (PyArrayObject *)value;
    if (self->dtype || !PyArray_Check(value) || !PyArray_ISNUMBER(model) || PyArray_NDIM(model) < 1 ||
        PyArray_NDIM(model) > 4 || PyArray_SIZE(model) < 1)
        return PyErr_Format(error_type, "a sensor's array holds numbers, along one to four axes");
    self->dtype = (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(model));
    self->rank = PyArray_NDIM(model);
    memcpy(self->lengths, PyArray_DIMS(model), (size_t)self->rank * sizeof(npy_intp));
    self->row_bytes = PyArray_NBYTES(model) / self->lengths[0];
    Py_RETURN_NONE;
}

static PyObject *get_topic(Receiver *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(self->topic ? (PyObject *)self->topic : Py_None);
}

static int set_topic(Receiver *self, PyObject *value, void *Py_UNUSED(closure)) {
    return assign_topic(&self->topic, value, false);
}

static PyMethodDef receiver_methods[] = {
    {"read", METHOD(receiver_read), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"poll", METHOD(receiver_poll), METH_NOARGS, NULL},
    {"_take_from", METHOD(receiver_take_from), METH_O, NULL},
    {"_shape_like", METHOD(receiver_shape_like), METH_O, NULL},
    {"_make", METHOD(receiver_make), METH_VARARGS, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {0},
};

static PyMemberDef receiver_members[] = {
    {"spin_s", T_DOUBLE, offsetof(Receiver, spin_s), 0, NULL},
    {"timed", T_BOOL, offsetof(Receiver, timed), 0, NULL},
    {"copies", T_ULONGLONG, offsetof(Receiver, copies), READONLY, NULL},
    {"_frames", T_ULONGLONG, offsetof(Receiver, frames), READONLY, NULL},
    {"_newest", T_OBJECT, offsetof(Receiver, newest), 0, NULL},
    {"_gaps", T_ULONGLONG, offsetof(Receiver, gaps), READONLY, NULL},
    {0},
};

static PyGetSetDef receiver_attributes[] = {{"_topic", (getter)get_topic, (setter)set_topic, NULL, NULL}, {0}};

static PyType_Slot receiver_slots[] = {
    {Py_tp_init, receiver_init},       {Py_tp_dealloc, receiver_dealloc},   {Py_tp_methods, receiver_methods},
    {Py_tp_members, receiver_members}, {Py_tp_getset, receiver_attributes}, {0},
};

PyType_Spec receiver_spec = {"awp_edge._native.Receiver", sizeof(Receiver), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                             receiver_slots};
