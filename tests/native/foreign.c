/* The C side of Foreign.java. */
#include <assert.h>
#include <errno.h>
#include <jni.h>
#include <pthread.h>
#include <stdarg.h>

double weigh(signed char a, float b, long c, double d, int *e, short f, float g, float h, float i, unsigned short j, float k,
             float l, float m, int n, double o, double p, _Bool q, long r) {
    return a + 2 * b + 3 * c + 4 * d + 5 * *e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + 14 * n +
           15 * o + 16 * p + 17 * q + 18 * r;
}

/* Alternately a long and a double. */
double sum(int pairs, ...) {
    va_list list;
    va_start(list, pairs);
    double total = 0;
    while (pairs--) {
        total += va_arg(list, long);
        total *= va_arg(list, double);
    }
    va_end(list);
    return total;
}

/* Returned in an integer and a vector register, in two vector registers, and in memory. */
typedef struct { int count; double ratio; } mixed;
typedef struct { float x, y, z; } triple;
typedef struct { long words[5]; } large;

mixed scale(mixed value, triple by) { return (mixed) {value.count * by.x, value.ratio * by.z}; }

triple rotate(triple value) { return (triple) {value.y, value.z, value.x}; }

large reverse(large value) { return (large) {{value.words[4], value.words[3], value.words[2], value.words[1], value.words[0]}}; }

double through(mixed (*function)(triple, large)) {
    mixed result = function((triple) {1, 2, 3}, (large) {{4, 5, 6, 7, 8}});
    return result.count + result.ratio;
}

int fail_with(int code) {
    errno = code;
    return -1;
}

long exchange(long a, long b, long c, long d, long e, long *in_register, long *on_stack) {
    long old = *in_register;
    *in_register = *on_stack;
    *on_stack = old;
    return a + b + c + d + e;
}

void call(void (*function)(void)) { function(); }

static void *call_twice(void *function) {
    call(function);
    call(function);
    return NULL;
}

void call_on_new_thread(void *function) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, call_twice, function) && !pthread_join(thread, NULL));
}

JNIEXPORT void Java_Foreign_register(JNIEnv *env, jclass self, jclass class, jstring descriptor, jlong function) {
    JNINativeMethod method = {"run", (char *) (*env)->GetStringUTFChars(env, descriptor, NULL), (void *) function};
    assert((*env)->RegisterNatives(env, class, &method, 1) == JNI_OK);
    (*env)->ReleaseStringUTFChars(env, descriptor, method.signature);
}
