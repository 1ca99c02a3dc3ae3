/* The outside end of a link. awp_edge.link gives these types their manners. */
#include "native.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "awp_link.h"

typedef struct {
    PyObject_HEAD
    awp_controller2 controller;
    unsigned forks; /* fork_count when it was last used: a child that merely inherits a link must not end it */
    bool waiting;   /* a thread is in exchange, without the GIL */
} Controller;

typedef struct {
    PyObject_HEAD
    awp_camera camera;
    PyObject *pool; /* a capsule that unmaps camera.pool once no array uses it */
    bool waiting;   /* a thread is in borrow, without the GIL */
    unsigned forks; /* as in Controller */
} Camera;

static PyObject *raise_text(const char *text) { return PyErr_Format(error_type, "%s", text); }

/* A forked child shares the lock, and would keep the next controller or camera out for as long as it lives. */
static void unlock(const awp_link *link) { fcntl(link->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}); }

static PyObject *get_why(Controller *self, void *Py_UNUSED(closure)) {
    static_assert(offsetof(Controller, controller.link) == offsetof(Camera, camera.link), "both types use it");
    const char *why = self->controller.link.why;
    return PyUnicode_FromFormat("%s", why ? why : "");
}

static PyGetSetDef attributes[] = {{"why", (getter)get_why, NULL, NULL, NULL}, {0}};

static int controller_init(Controller *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const char *name, *names[AWP_MAX_JOINTS2];
    PyObject *joints;
    unsigned takes;
    long long timeout_ns;
    if (self->controller.link.page) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "sO!IL", &name, &PyTuple_Type, &joints, &takes, &timeout_ns)) return -1;
    Py_ssize_t count = PyTuple_Size(joints);
    for (Py_ssize_t i = 0; i < count && i < AWP_MAX_JOINTS2; i++)
        if (!PyArg_Parse(PyTuple_GetItem(joints, i), "s", &names[i])) return -1;
    self->forks = fork_count;
    if (awp_controller2_open(&self->controller, name, names, (size_t)count, takes, timeout_ns)) return 0;
    return raise_text(self->controller.link.why), -1;
}

static bool read_vector(PyObject *value, size_t joints, double *into) {
    PyArrayObject *array = (PyArrayObject *)PyArray_FROMANY(value, NPY_DOUBLE, 0, 0, NPY_ARRAY_CARRAY_RO);
    if (!array) return false;
    bool fits = PyArray_NDIM(array) == 1 && (size_t)PyArray_DIM(array, 0) == joints;
    if (fits)
        memcpy(into, PyArray_DATA(array), joints * sizeof *into);
    else
        PyErr_Format(PyExc_ValueError, "a measurement is a flat list of %zu numbers, one for each joint", joints);
    Py_DECREF((PyObject *)array);
    return fits;
}

/* One field of every joint's command. Each is eight bytes long. */
static PyObject *new_column(const awp_controller2 *controller, size_t offset, int type) {
    npy_intp length = (npy_intp)controller->joints;
    PyObject *array = PyArray_SimpleNew(1, &length, type);
    for (npy_intp i = 0; array && i < length; i++)
        memcpy(PyArray_GETPTR1((PyArrayObject *)array, i), (const char *)&controller->command.joint[i] + offset, 8);
    return array;
}

#define COLUMN(field, type) new_column(controller, offsetof(awp_joint_command, field), type)

static bool exchanging(const Controller *self) {
    if (self->waiting && self->forks == fork_count) return raise_text("another thread is using this controller"), true;
    return false;
}

static PyObject *controller_exchange(Controller *self, PyObject *args) {
    awp_controller2 *controller = &self->controller;
    PyObject *positions, *velocities, *efforts;
    const char *fault;
    long long wait_ns;
    int full;
    double position[AWP_MAX_JOINTS2], velocity[AWP_MAX_JOINTS2], effort[AWP_MAX_JOINTS2];
    if (!PyArg_ParseTuple(args, "OOOzLp", &positions, &velocities, &efforts, &fault, &wait_ns, &full) ||
        !read_vector(positions, controller->joints, position) || !read_vector(velocities, controller->joints, velocity) ||
        (efforts != Py_None && !read_vector(efforts, controller->joints, effort)))
        return NULL;
    if (exchanging(self)) return NULL;
    if (!controller->link.page) return raise_text("the link is closed");
    self->forks = fork_count;
    self->waiting = wait_ns > 0;
    PyThreadState *thread = self->waiting ? PyEval_SaveThread() : NULL; /* getting the GIL back can take milliseconds */
    bool following = awp_controller2_exchange(controller, position, velocity, efforts == Py_None ? NULL : effort, fault, wait_ns);
    if (thread) PyEval_RestoreThread(thread);
    self->waiting = false;
    if (!following) Py_RETURN_NONE;
    const awp_command2 *command = &controller->command;
    PyObject *e_stopped = command->e_stopped ? Py_True : Py_False, *in_command = command->in_command ? Py_True : Py_False;
    long long time_ns = command->time_ns;
    if (!full) return Py_BuildValue("NNOL", COLUMN(position, NPY_DOUBLE), COLUMN(velocity, NPY_DOUBLE), e_stopped, time_ns);
    return Py_BuildValue("NNNNNNOOL", COLUMN(kind, NPY_INT64), COLUMN(position, NPY_DOUBLE), COLUMN(velocity, NPY_DOUBLE),
                         COLUMN(stiffness, NPY_DOUBLE), COLUMN(damping, NPY_DOUBLE), COLUMN(effort, NPY_DOUBLE), in_command,
                         e_stopped, time_ns);
}

static PyObject *controller_take_reset(Controller *self, PyObject *Py_UNUSED(args)) {
    return exchanging(self) ? NULL : PyBool_FromLong(awp_controller2_take_reset(&self->controller));
}

static void shut_controller(Controller *self) {
    awp_link *link = &self->controller.link;
    if (!link->page) return;
    if (self->forks == fork_count) unlock(link);
    awp_controller2_close(&self->controller);
}

static PyObject *controller_close(Controller *self, PyObject *Py_UNUSED(args)) {
    if (exchanging(self)) return NULL;
    shut_controller(self);
    Py_RETURN_NONE;
}

static void controller_dealloc(Controller *self) {
    shut_controller(self);
    free_instance((PyObject *)self);
}

static PyMethodDef controller_methods[] = {
    {"exchange", METHOD(controller_exchange), METH_VARARGS, NULL},
    {"take_reset", METHOD(controller_take_reset), METH_NOARGS, NULL},
    {"close", METHOD(controller_close), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot controller_slots[] = {
    {Py_tp_init, controller_init}, {Py_tp_dealloc, controller_dealloc}, {Py_tp_methods, controller_methods},
    {Py_tp_getset, attributes},    {0},
};

PyType_Spec link_controller_spec = {"awp_edge._native.LinkController", sizeof(Controller), 0, Py_TPFLAGS_DEFAULT,
                                    controller_slots};

static int camera_init(Camera *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const char *name;
    long long timeout_ns;
    if (self->camera.link.page) return PyErr_SetString(PyExc_TypeError, "already initialized"), -1;
    if (!PyArg_ParseTuple(args, "sL", &name, &timeout_ns)) return -1;
    self->forks = fork_count;
    if (awp_camera_open(&self->camera, name, timeout_ns)) return 0;
    return raise_text(self->camera.link.why), -1;
}

static bool in_use(const Camera *self) { return self->waiting && self->forks == fork_count; }

static bool usable(Camera *self) {
    if (in_use(self)) return raise_text("another thread is using this camera"), false;
    if (!self->camera.link.page) return raise_text("the link is closed"), false;
    self->forks = fork_count;
    self->waiting = false;
    return true;
}

static void unmap_pool(PyObject *capsule) {
    munmap(PyCapsule_GetPointer(capsule, NULL), (size_t)PyCapsule_GetContext(capsule));
}

/* Hands a new mapping to a capsule, and lets go of one that the library has dropped. Until
 * then the old one is mapped, so the two cannot have one address. */
static bool adopt_pool(Camera *self) {
    awp_camera *camera = &self->camera;
    if (self->pool && PyCapsule_GetPointer(self->pool, NULL) != camera->pool) Py_CLEAR(self->pool);
    if (camera->pool && !self->pool) {
        self->pool = PyCapsule_New(camera->pool, NULL, unmap_pool);
        if (!self->pool) return false;
        PyCapsule_SetContext(self->pool, (void *)camera->pool_bytes);
    }
    return true;
}

static PyObject *camera_borrow(Camera *self, PyObject *args) {
    long long wait_ns;
    if (!PyArg_ParseTuple(args, "L", &wait_ns) || !usable(self)) return NULL;
    awp_buffer buffer;
    bool lent;
    self->camera.caller_unmaps = self->waiting = true;
    Py_BEGIN_ALLOW_THREADS
    lent = awp_camera_borrow(&self->camera, &buffer, wait_ns);
    Py_END_ALLOW_THREADS
    self->waiting = false;
    if (!adopt_pool(self)) return NULL;
    if (!lent) Py_RETURN_NONE;

    bool raw = buffer.format == AWP_RGB8;
    npy_intp shape[3] = {raw ? (npy_intp)buffer.height : (npy_intp)buffer.room, buffer.width, 3};
    PyObject *array = PyArray_SimpleNewFromData(raw ? 3 : 1, shape, NPY_UINT8, buffer.data);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(self->pool)) != 0) Py_CLEAR(array);
    return array;
}

static PyObject *camera_commit(Camera *self, PyObject *args) {
    Py_ssize_t bytes;
    long long captured_ns;
    if (!PyArg_ParseTuple(args, "nL", &bytes, &captured_ns) || !usable(self)) return NULL;
    if (!awp_camera_commit(&self->camera, (size_t)bytes, captured_ns)) return raise_text(self->camera.link.why);
    Py_RETURN_NONE;
}

static void shut_camera(Camera *self) {
    if (self->camera.link.page && self->forks == fork_count) unlock(&self->camera.link);
    if (self->camera.link.page) awp_camera_close(&self->camera);
    Py_CLEAR(self->pool);
}

static PyObject *camera_close(Camera *self, PyObject *Py_UNUSED(args)) {
    if (in_use(self)) return raise_text("another thread is using this camera");
    shut_camera(self);
    Py_RETURN_NONE;
}

static void camera_dealloc(Camera *self) {
    shut_camera(self);
    free_instance((PyObject *)self);
}

static PyMethodDef camera_methods[] = {
    {"borrow", METHOD(camera_borrow), METH_VARARGS, NULL},
    {"commit", METHOD(camera_commit), METH_VARARGS, NULL},
    {"close", METHOD(camera_close), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot camera_slots[] = {
    {Py_tp_init, camera_init}, {Py_tp_dealloc, camera_dealloc}, {Py_tp_methods, camera_methods},
    {Py_tp_getset, attributes}, {0},
};

PyType_Spec link_camera_spec = {"awp_edge._native.LinkCamera", sizeof(Camera), 0, Py_TPFLAGS_DEFAULT, camera_slots};
