/* Frame, JointState and Image. A frame owns its payload, and each array made from it keeps it alive. */
#include "native.h"

/* On a `joints_full` channel this is where the lag, the efforts and the limits' marks begin. */
static size_t plain_state_bytes(const Receiver *source) {
    return offsetof(awp_joint_state, vectors) + 4 * sizeof(double) * (size_t)source->joints;
}

static bool holds_joint_state(const Receiver *source, const awp_frame *frame) {
    size_t plain = plain_state_bytes(source), detail = sizeof(double) + (sizeof(double) + 1) * (size_t)source->joints;
    return frame->header.payload_bytes == plain + detail || frame->header.payload_bytes == plain;
}

PyObject *frame_new(Receiver *source, const awp_frame *frame, PyObject *owner) {
    Py_ssize_t copied = owner ? 0 : (Py_ssize_t)frame->header.payload_bytes;
    if (source->frame_type == joint_state_type && !holds_joint_state(source, frame))
        return PyErr_Format(error_type, "a joint state of %u bytes does not fit %zd joints",
                            frame->header.payload_bytes, source->joints);
    Frame *self = PyObject_NewVar(Frame, source->frame_type, copied);
    if (!self) return NULL;
    self->frame = *frame;
    self->source = (Receiver *)Py_NewRef((PyObject *)source);
    self->owner = Py_XNewRef(owner);
    if (!owner) {
        self->frame.payload = memcpy(self->storage, frame->payload, (size_t)copied);
        self->frame.pin = -1;
    }
    return (PyObject *)self;
}

static void frame_dealloc(Frame *self) {
    Topic *lender = (Topic *)self->owner;
    /* In a forked child, such as a data loader's, the pin is still the parent's. */
    if (self->frame.pin >= 0 && lender->forks == fork_count) awp_reader_release(&lender->reader, &self->frame);
    Py_XDECREF(self->owner);
    Py_DECREF((PyObject *)self->source);
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *view(Frame *self, int element, size_t offset, int rank, const npy_intp *shape) {
    void *data = (char *)(uintptr_t)self->frame.payload + offset;
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, PyArray_DescrFromType(element), rank, shape, NULL, data,
                                           NPY_ARRAY_CARRAY_RO, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef((PyObject *)self)) < 0) Py_CLEAR(array);
    return array;
}

static PyObject *frame_data(Frame *self, void *Py_UNUSED(closure)) {
    return view(self, NPY_UINT8, 0, 1, &(npy_intp){self->frame.header.payload_bytes});
}

static PyObject *frame_age(Frame *self, void *Py_UNUSED(closure)) {
    const Pulse *pulse = self->source->pulse;
    double now_ns = (double)(pulse->lockstep ? pulse->basis_ns : awp_now_ns() + pulse->offset_ns);
    return PyFloat_FromDouble(fmax(0, now_ns - (double)self->frame.header.ts_mono_ns) / 1e9);
}

static PyObject *frame_tick(Frame *self, void *Py_UNUSED(closure)) {
    if (!(self->frame.header.fields & AWP_HAS_TICK)) Py_RETURN_NONE;
    return PyLong_FromUnsignedLongLong(self->frame.header.tick);
}

static PyObject *frame_sent(Frame *self, void *Py_UNUSED(closure)) {
    if (!(self->frame.header.fields & AWP_HAS_SEND_TIME)) Py_RETURN_NONE;
    return PyLong_FromLongLong(self->frame.header.ts_send_ns);
}

static PyObject *frame_flag(Frame *self, void *bit) { return PyBool_FromLong(self->frame.header.flags & (intptr_t)bit); }

static PyObject *frame_lent(Frame *self, void *Py_UNUSED(closure)) { return PyBool_FromLong(self->frame.pin >= 0); }

static PyObject *frame_json(Frame *self, PyObject *Py_UNUSED(ignored)) {
    PyObject *json = PyImport_ImportModule("json");
    if (!json) return NULL;
    PyObject *value =
        PyObject_CallMethod(json, "loads", "y#", self->frame.payload, (Py_ssize_t)self->frame.header.payload_bytes);
    Py_DECREF(json);
    return value;
}

/* The inverse of Receiver._make, without the payload. */
static PyObject *frame_header(Frame *self, void *Py_UNUSED(closure)) {
    const awp_header *header = &self->frame.header;
    return Py_BuildValue("KLLKBB", (unsigned long long)header->seq, (long long)header->ts_mono_ns,
                         (long long)header->ts_send_ns, (unsigned long long)header->tick, header->flags, header->fields);
}

static PyObject *frame_reduce(Frame *self, PyObject *Py_UNUSED(ignored)) {
    return PyObject_CallMethod((PyObject *)self->source, "_reduce", "O", self);
}

static PyObject *frame_repr(Frame *self) {
    const awp_header *header = &self->frame.header;
    return PyUnicode_FromFormat("<frame seq=%llu ts_mono_ns=%lld, %u bytes>", (unsigned long long)header->seq,
                                (long long)header->ts_mono_ns, header->payload_bytes);
}

static PyMemberDef frame_members[] = {
    {"seq", T_ULONGLONG, offsetof(Frame, frame.header.seq), READONLY, NULL},
    {"ts_mono_ns", T_LONGLONG, offsetof(Frame, frame.header.ts_mono_ns), READONLY, NULL},
    {0},
};

static PyGetSetDef frame_attributes[] = {
    {"data", (getter)frame_data, NULL, NULL, NULL},
    {"age_s", (getter)frame_age, NULL, NULL, NULL},
    {"tick", (getter)frame_tick, NULL, NULL, NULL},
    {"ts_send_ns", (getter)frame_sent, NULL, NULL, NULL},
    {"resync", (getter)frame_flag, NULL, NULL, (void *)AWP_RESYNC},
    {"lent", (getter)frame_lent, NULL, NULL, NULL},
    {"_header", (getter)frame_header, NULL, NULL, NULL},
    {0},
};

static PyMethodDef frame_methods[] = {
    {"json", METHOD(frame_json), METH_NOARGS, NULL},
    {"__reduce__", METHOD(frame_reduce), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot frame_slots[] = {
    {Py_tp_dealloc, frame_dealloc}, {Py_tp_repr, frame_repr},       {Py_tp_members, frame_members},
    {Py_tp_getset, frame_attributes}, {Py_tp_methods, frame_methods}, {0},
};

#define FRAME_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE)

PyType_Spec frame_spec = {"awp_edge.Frame", sizeof(Frame), 1, FRAME_FLAGS | Py_TPFLAGS_BASETYPE, frame_slots};

static PyObject *state_vector(Frame *self, void *index) {
    size_t offset = offsetof(awp_joint_state, vectors) + (size_t)index * (size_t)self->source->joints * sizeof(double);
    return view(self, NPY_DOUBLE, offset, 1, &self->source->joints);
}

static PyObject *state_tool_position(Frame *self, void *Py_UNUSED(closure)) {
    return view(self, NPY_DOUBLE, offsetof(awp_joint_state, tool_position_m), 1, &(npy_intp){3});
}

static PyObject *state_tool_orientation(Frame *self, void *Py_UNUSED(closure)) {
    return view(self, NPY_DOUBLE, offsetof(awp_joint_state, tool_orientation_xyzw), 1, &(npy_intp){4});
}

static const awp_joint_state *state_of(Frame *self) { return self->frame.payload; }

static PyObject *state_status(Frame *self, void *bit) { return PyBool_FromLong(state_of(self)->status & (intptr_t)bit); }

static PyObject *state_setpoint_seq(Frame *self, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(state_of(self)->setpoint_seq);
}

static bool has_detail(Frame *self) { return self->frame.header.payload_bytes > plain_state_bytes(self->source); }

static PyObject *state_lag(Frame *self, void *Py_UNUSED(closure)) {
    if (!has_detail(self)) Py_RETURN_NONE;
    double lag_s;
    memcpy(&lag_s, (const char *)self->frame.payload + plain_state_bytes(self->source), sizeof lag_s);
    return PyFloat_FromDouble(lag_s);
}

static PyObject *state_effort(Frame *self, void *Py_UNUSED(closure)) {
    if (!has_detail(self)) Py_RETURN_NONE;
    return view(self, NPY_DOUBLE, plain_state_bytes(self->source) + sizeof(double), 1, &self->source->joints);
}

static PyObject *state_limits(Frame *self, void *Py_UNUSED(closure)) {
    if (!has_detail(self)) Py_RETURN_NONE;
    size_t offset = self->frame.header.payload_bytes - (size_t)self->source->joints;
    return view(self, NPY_UINT8, offset, 1, &self->source->joints);
}

static PyObject *state_names(Frame *self, void *Py_UNUSED(closure)) { return Py_NewRef(self->source->names); }

static PyGetSetDef state_attributes[] = {
    {"names", (getter)state_names, NULL, NULL, NULL},
    {"q_rad", (getter)state_vector, NULL, NULL, (void *)0},
    {"dq_radps", (getter)state_vector, NULL, NULL, (void *)1},
    {"applied_rad", (getter)state_vector, NULL, NULL, (void *)2},
    {"requested_rad", (getter)state_vector, NULL, NULL, (void *)3},
    {"tool_position_m", (getter)state_tool_position, NULL, NULL, NULL},
    {"tool_orientation_xyzw", (getter)state_tool_orientation, NULL, NULL, NULL},
    {"setpoint_seq", (getter)state_setpoint_seq, NULL, NULL, NULL},
    {"e_stopped", (getter)state_status, NULL, NULL, (void *)AWP_E_STOPPED},
    {"active", (getter)state_status, NULL, NULL, (void *)AWP_ACTIVE},
    {"moving", (getter)state_status, NULL, NULL, (void *)AWP_MOVING},
    {"clamped", (getter)state_status, NULL, NULL, (void *)AWP_CLAMPED},
    {"faulted", (getter)state_status, NULL, NULL, (void *)AWP_FAULTED},
    {"damped", (getter)state_status, NULL, NULL, (void *)AWP_DAMPED},
    {"lag_s", (getter)state_lag, NULL, NULL, NULL},
    {"effort", (getter)state_effort, NULL, NULL, NULL},
    {"limits", (getter)state_limits, NULL, NULL, NULL},
    {0},
};

static PyType_Slot state_slots[] = {{Py_tp_dealloc, frame_dealloc}, {Py_tp_getset, state_attributes}, {0}};

PyType_Spec joint_state_spec = {"awp_edge.JointState", sizeof(Frame), 1, FRAME_FLAGS, state_slots};

static PyObject *image_pixels(Frame *self, void *Py_UNUSED(closure)) {
    const npy_intp *shape = self->source->shape;
    if (shape[0] * shape[1] * shape[2] != self->frame.header.payload_bytes)
        return PyErr_Format(error_type, "an image of %u bytes is not %zd by %zd pixels of %zd bytes",
                            self->frame.header.payload_bytes, shape[1], shape[0], shape[2]);
    return view(self, NPY_UINT8, 0, 3, shape);
}

/* Takes over the view. PyTorch would ignore that it is read-only. */
static PyObject *tensor_of(PyObject *array) {
    PyObject *copy = array ? PyArray_NewCopy((PyArrayObject *)array, NPY_CORDER) : NULL;
    PyObject *torch = copy ? PyImport_ImportModule("torch") : NULL;
    PyObject *tensor = torch ? PyObject_CallMethod(torch, "from_numpy", "O", copy) : NULL;
    Py_XDECREF(array);
    Py_XDECREF(copy);
    Py_XDECREF(torch);
    return tensor;
}

static PyObject *image_tensor(Frame *self, PyObject *Py_UNUSED(ignored)) { return tensor_of(image_pixels(self, NULL)); }

static PyMethodDef image_methods[] = {{"tensor", METHOD(image_tensor), METH_NOARGS, NULL}, {0}};

static PyGetSetDef image_attributes[] = {{"pixels", (getter)image_pixels, NULL, NULL, NULL}, {0}};

static PyType_Slot image_slots[] = {
    {Py_tp_dealloc, frame_dealloc}, {Py_tp_getset, image_attributes}, {Py_tp_methods, image_methods}, {0},
};

PyType_Spec image_spec = {"awp_edge.Image", sizeof(Frame), 1, FRAME_FLAGS, image_slots};

/* A point cloud may have fewer rows than its schema allows. */
static PyObject *sample_array(Frame *self, void *Py_UNUSED(closure)) {
    const Receiver *source = self->source;
    npy_intp bytes = self->frame.header.payload_bytes, shape[4];
    if (!source->dtype || bytes % source->row_bytes != 0 || bytes / source->row_bytes > source->lengths[0])
        return PyErr_Format(error_type, "a sample of %zd bytes does not fit its channel's dtype and shape", bytes);
    memcpy(shape, source->lengths, sizeof shape);
    shape[0] = bytes / source->row_bytes;
    return view(self, source->dtype->type_num, 0, source->rank, shape);
}

static PyObject *sample_tensor(Frame *self, PyObject *Py_UNUSED(ignored)) { return tensor_of(sample_array(self, NULL)); }

static PyMethodDef sample_methods[] = {{"tensor", METHOD(sample_tensor), METH_NOARGS, NULL}, {0}};

static PyGetSetDef sample_attributes[] = {{"array", (getter)sample_array, NULL, NULL, NULL}, {0}};

static PyType_Slot sample_slots[] = {
    {Py_tp_dealloc, frame_dealloc}, {Py_tp_getset, sample_attributes}, {Py_tp_methods, sample_methods}, {0},
};

PyType_Spec sample_spec = {"awp_edge.Sample", sizeof(Frame), 1, FRAME_FLAGS, sample_slots};
