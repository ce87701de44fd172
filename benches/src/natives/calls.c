/* The C side of the workloads in this package. */
#include <errno.h>
#include <jni.h>
#include <string.h>

#define NATIVE(type, name, ...) JNIEXPORT type Java_natives_Jni_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)

static jfieldID count, weight, link;
static jmethodID step, twice, constructor;

NATIVE(void, prepare) {
    count = (*env)->GetFieldID(env, self, "count", "I");
    weight = (*env)->GetFieldID(env, self, "weight", "D");
    link = (*env)->GetFieldID(env, self, "link", "Lnatives/Jni;");
    step = (*env)->GetMethodID(env, self, "step", "(ILjava/lang/Object;)I");
    twice = (*env)->GetStaticMethodID(env, self, "twice", "(J)J");
    constructor = (*env)->GetMethodID(env, self, "<init>", "()V");
}

NATIVE(jint, add, jint a, jint b) { return a + b; }

NATIVE(jlong, mixed, jlong a, jobject b, jdouble c, jint d) { return a + !b + (jlong) c + d; }

NATIVE(jobject, same, jobject object) { return object; }

NATIVE(jint, fields, jint value) {
    (*env)->SetIntField(env, self, count, value);
    jobject other = (*env)->GetObjectField(env, self, link);
    return (*env)->GetIntField(env, other, count) + (jint) (*env)->GetDoubleField(env, self, weight);
}

NATIVE(jlong, callBack, jobject receiver, jint value) {
    jint stepped = (*env)->CallIntMethod(env, receiver, step, value, receiver);
    if ((*env)->ExceptionCheck(env)) return 0;
    return (*env)->CallStaticLongMethod(env, self, twice, (jlong) stepped);
}

NATIVE(jint, arrays, jbyteArray bytes, jint value) {
    jbyte buffer[32] = {(jbyte) value};
    (*env)->SetByteArrayRegion(env, bytes, 0, 32, buffer);
    (*env)->GetByteArrayRegion(env, bytes, (*env)->GetArrayLength(env, bytes) - 32, 32, buffer);
    jbyte *elements = (*env)->GetPrimitiveArrayCritical(env, bytes, NULL);
    jint sum = elements[0] + buffer[0];
    (*env)->ReleasePrimitiveArrayCritical(env, bytes, elements, JNI_ABORT);
    return sum;
}

NATIVE(jstring, strings, jstring text, jint skip) {
    const char *chars = (*env)->GetStringUTFChars(env, text, NULL);
    jstring rest = (*env)->NewStringUTF(env, chars + skip % (*env)->GetStringLength(env, text));
    (*env)->ReleaseStringUTFChars(env, text, chars);
    return rest;
}

NATIVE(jint, references, jobjectArray objects) {
    jint found = 0;
    jobject fresh = (*env)->NewGlobalRef(env, (*env)->NewObject(env, self, constructor));
    for (int i = 0; i < 4; i++) {
        jobject element = (*env)->GetObjectArrayElement(env, objects, i);
        found += (*env)->IsInstanceOf(env, element, self) + (*env)->IsSameObject(env, element, fresh);
        (*env)->DeleteLocalRef(env, element);
    }
    (*env)->DeleteGlobalRef(env, fresh);
    return found;
}

int add(int a, int b) { return a + b; }

long first_byte(const char *bytes, long offset) { return bytes[offset]; }

int fail_with(int code) {
    errno = code;
    return -1;
}

struct point {
    double x;
    long y;
};

struct point moved(struct point from, long distance) { return (struct point) {from.x + distance, from.y - distance}; }

int apply(int (*function)(int, int), int value) { return function(value, 1); }
