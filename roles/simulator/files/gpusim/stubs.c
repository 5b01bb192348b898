/* The hand-written part of the library. Each NVML symbol is a STUB that calls the model in the caller's own Python. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

typedef uintptr_t word;
static int (*dispatch)(const char *module, const char *name, word *words);
const int gpusimMarker = 1;

static void connect_to_python(void)
{
    int (*lock)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    void (*unlock)(int) = dlsym(RTLD_DEFAULT, "PyGILState_Release");
    int (*run)(const char *, void *) = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
    char code[sizeof BOOTSTRAP + 32];
    if (lock && unlock && run) {
        int state = lock();
        snprintf(code, sizeof code, BOOTSTRAP, (unsigned long long)(word)&dispatch);
        run(code, NULL);
        unlock(state);
    }
}

/* A program without Python is told that the driver is not loaded. */
#define STUB(module, name)                                                    \
    int name(word a, word b, word c, word d, word e, word f, word g, word h)  \
    {                                                                         \
        word words[] = {a, b, c, d, e, f, g, h};                              \
        if (!dispatch)                                                        \
            connect_to_python();                                              \
        return dispatch ? dispatch(module, #name, words) : 9;                 \
    }
