/* Topic: one end of a channel in shared memory. */
#include "native.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* Maps a whole file with its pages in place, so that no frame pays for a page fault. */
static void *map_file(int fd, bool writable, size_t *bytes) {
    struct stat file;
    void *memory = MAP_FAILED;
    Py_BEGIN_ALLOW_THREADS
    if (fstat(fd, &file) == 0) {
        *bytes = (size_t)file.st_size;
        memory = mmap(NULL, *bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED | MAP_POPULATE, fd, 0);
    }
    Py_END_ALLOW_THREADS
    return memory == MAP_FAILED ? PyErr_SetFromErrno(PyExc_OSError) : memory;
}

static bool is_writable(int fd) { return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR; }

static bool topic_open(Topic *self, int topic, int port, int doorbell) {
    size_t port_bytes;
    awp_port *mapped = map_file(port, !self->writes || is_writable(port), &port_bytes);
    if (!mapped) return false;
    if (port_bytes != sizeof *mapped) {
        munmap(mapped, port_bytes);
        return raise_result(AWP_GEOMETRY);
    }
    self->peer.port = mapped;
    if ((self->peer.doorbell = fcntl(doorbell, F_DUPFD_CLOEXEC, 0)) < 0) return PyErr_SetFromErrno(PyExc_OSError);

    uint32_t kind = 0;
    if (pread(topic, &kind, sizeof kind, offsetof(awp_layout, kind)) < 0) return PyErr_SetFromErrno(PyExc_OSError);
    if (!(self->memory = map_file(topic, self->writes || kind == AWP_RING, &self->bytes))) return false;
    awp_result result = self->writes ? awp_writer_open(&self->writer, self->memory, self->bytes, &self->peer, 1)
                                     : awp_reader_open(&self->reader, self->memory, self->bytes, mapped);
    if (result != AWP_OK) return raise_result(result);
    if (!self->writes && kind != AWP_POOL && !(self->scratch = PyMem_Malloc(self->reader.layout.max_payload_bytes)))
        return PyErr_NoMemory();
    return true;
}

static PyObject *topic_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"topic", "port", "doorbell", "writes", "origin_ns", "seq_offset", "first_seq", NULL};
    int topic, port, doorbell, writes = 0;
    long long origin_ns = 0;
    unsigned long long seq_offset = 0, first_seq = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "iii|$pLKK", names, &topic, &port, &doorbell, &writes, &origin_ns,
                                     &seq_offset, &first_seq))
        return NULL;
    Topic *self = (Topic *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->peer.doorbell = -1;
    self->writes = (char)writes;
    self->forks = fork_count;
    if (!topic_open(self, topic, port, doorbell)) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    self->origin_ns = self->reader.origin_ns = origin_ns;
    self->reader.seq_offset = seq_offset;
    self->reader.first_seq = first_seq;
    return (PyObject *)self;
}

static void topic_dealloc(Topic *self) {
    if (self->memory) munmap(self->memory, self->bytes);
    if (self->peer.port) munmap(self->peer.port, sizeof(awp_port));
    if (self->peer.doorbell >= 0) close(self->peer.doorbell);
    PyMem_Free(self->scratch);
    free_instance((PyObject *)self);
}

/* Puts a private copy in a buffer's place at one stroke, so that even a view in use sees no change. */
static bool make_private(void *buffer, size_t bytes) {
    void *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    memcpy(copy, buffer, bytes);
    if (mprotect(copy, bytes, PROT_READ) == 0 &&
        mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, buffer) != MAP_FAILED)
        return true;
    munmap(copy, bytes);
    return false;
}

/* Buffers are 4096-aligned, and pages may be larger. A page that two borrowed buffers share is copied twice. */
static bool keep_borrowed_frames(Topic *self) {
    const awp_layout *layout = &self->reader.layout;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (uint32_t pin = 0; pin < layout->quota; pin++) {
        uint32_t buffer = self->peer.port->pins[pin] - 1;
        if (buffer >= layout->buffers) continue;
        size_t start = AWP_PAGE_BYTES + (size_t)buffer * layout->buffer_stride, end = start + layout->buffer_stride;
        start = start / page * page;
        end = (end + page - 1) / page * page;
        if (!make_private((char *)self->memory + start, end - start)) return false;
        awp_reader_release(&self->reader, &(awp_frame){.pin = (int)pin});
    }
    return true;
}

PyObject *topic_end(Topic *self, PyObject *Py_UNUSED(ignored)) {
    if (self->writes) Py_RETURN_NONE;
    awp_reader_end(&self->reader);
    shutdown(self->peer.doorbell, SHUT_RD); /* wakes an event loop that polls it */
    if (!keep_borrowed_frames(self)) return PyErr_SetFromErrno(PyExc_OSError);
    Py_RETURN_NONE;
}

static PyObject *topic_arm(Topic *self, PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(awp_reader_arm(&self->reader, self->peer.doorbell) == AWP_EMPTY);
}

awp_result topic_write(Topic *topic, uint64_t seq, int64_t ts_mono_ns, const void *payload, size_t bytes) {
    if (bytes > UINT32_MAX) return AWP_TOO_LARGE;
    if (__atomic_load_n(&topic->peer.port->ended, __ATOMIC_ACQUIRE)) return AWP_ENDED;
    awp_header header = {.seq = seq, .ts_mono_ns = ts_mono_ns + topic->origin_ns, .payload_bytes = (uint32_t)bytes,
                         .flags = AWP_KEYFRAME};
    return awp_writer_publish(&topic->writer, &header, payload);
}

static PyObject *topic_publish(Topic *self, PyObject *args) {
    unsigned long long seq;
    long long ts_mono_ns;
    const char *payload;
    Py_ssize_t bytes;
    if (!self->writes) return PyErr_Format(PyExc_TypeError, "this end of the topic reads");
    if (!PyArg_ParseTuple(args, "KLy#", &seq, &ts_mono_ns, &payload, &bytes)) return NULL;
    awp_result result = topic_write(self, seq, ts_mono_ns, payload, (size_t)bytes);
    if (result != AWP_OK && result != AWP_FULL && result != AWP_ENDED) return raise_result(result);
    return PyBool_FromLong(result == AWP_OK);
}

int assign_topic(Topic **field, PyObject *value, bool writes) {
    if (value == Py_None) value = NULL;
    if (value && (!PyObject_TypeCheck(value, topic_type) || ((Topic *)value)->writes != writes)) {
        PyErr_SetString(PyExc_TypeError, "not the right end of a Topic");
        return -1;
    }
    PyObject *old = (PyObject *)*field;
    *field = (Topic *)Py_XNewRef(value);
    Py_XDECREF(old);
    return 0;
}

static PyMethodDef topic_methods[] = {
    {"end", METHOD(topic_end), METH_NOARGS, NULL},
    {"arm", METHOD(topic_arm), METH_NOARGS, NULL},
    {"publish", METHOD(topic_publish), METH_VARARGS, NULL},
    {0},
};

static PyMemberDef topic_members[] = {{"doorbell", T_INT, offsetof(Topic, peer.doorbell), READONLY, NULL}, {0}};

static PyType_Slot topic_slots[] = {
    {Py_tp_new, topic_new}, {Py_tp_dealloc, topic_dealloc}, {Py_tp_methods, topic_methods},
    {Py_tp_members, topic_members}, {0},
};

PyType_Spec topic_spec = {"awp_edge._native.Topic", sizeof(Topic), 0, Py_TPFLAGS_DEFAULT, topic_slots};
