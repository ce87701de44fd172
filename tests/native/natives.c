/* The C side of Natives.java. */
#include <assert.h>
#include <jni.h>
#include <pthread.h>
#include <string.h>

#define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type Java_Natives_##name(JNIEnv *env, jclass class, ##__VA_ARGS__)

static JavaVM *vm;

static void expect_exception(JNIEnv *env, const char *name) {
    jthrowable exception = J(ExceptionOccurred);
    assert(exception && J(ExceptionCheck));
    J(ExceptionClear);
    assert(J(IsInstanceOf, exception, J(FindClass, name)));
}

static void collect(JNIEnv *env) {
    jclass system = J(FindClass, "java/lang/System");
    J(CallStaticVoidMethod, system, J(GetStaticMethodID, system, "gc", "()V"));
}

static jint answer(void) { return 42; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loaded_by, void *reserved) {
    JNIEnv *env;
    vm = loaded_by;
    assert((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_10) == JNI_OK);
    JNINativeMethod methods[] = {{"registered", "()I", answer}, {"id", "()I", answer}};
    assert(J(RegisterNatives, J(FindClass, "Natives"), methods, 2) == JNI_ERR);
    expect_exception(env, "java/lang/NoSuchMethodError");
    return J(GetVersion);
}

NATIVE(jdouble, weigh, jbyte a, jfloat b, jlong c, jdouble d, jintArray e, jshort f, jfloat g, jfloat h, jfloat i, jchar j,
       jfloat k, jfloat l, jfloat m, jint n, jdouble o, jdouble p, jboolean q, jstring r) {
    collect(env);
    return a + 2 * b + 3 * c + 4 * d + 5 * J(GetArrayLength, e) + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l +
           13 * m + 14 * n + 15 * o + 16 * p + 17 * q + 18 * !r;
}

NATIVE(jint, over__I, jint value) { return value + 1; }

NATIVE(jint, over__Ljava_lang_String_2, jstring value) { return J(GetStringLength, value); }

JNIEXPORT void Java_Natives_fields(JNIEnv *env, jobject this) {
    jclass class = J(GetObjectClass, this);
    double sum = J(GetByteField, this, J(GetFieldID, class, "small", "B")) + J(GetCharField, this, J(GetFieldID, class, "letter", "C")) +
                 J(GetFloatField, this, J(GetFieldID, class, "ratio", "F"));
    J(SetDoubleField, this, J(GetFieldID, class, "wide", "D"), sum);
    J(SetBooleanField, this, J(GetFieldID, class, "flag", "Z"), JNI_TRUE);
    J(SetObjectField, this, J(GetFieldID, class, "link", "Ljava/lang/Object;"), this);
    J(SetStaticLongField, class, J(GetStaticFieldID, class, "total", "J"), 1L << 40);
    assert(!J(GetFieldID, class, "total", "J"));
    expect_exception(env, "java/lang/NoSuchFieldError");
    /* The method is synchronized. */
    J(CallVoidMethod, this, J(GetMethodID, class, "notify", "()V"));
    assert(!J(ExceptionCheck));
    J(DeleteLocalRef, this);
}

NATIVE(void, calls) {
    jmethodID mix = J(GetStaticMethodID, class, "mix", "(ZBCSIJFDLjava/lang/String;)D"), id = J(GetMethodID, class, "id", "()I");
    jstring text = J(NewStringUTF, "abc");
    jvalue values[] = {{.z = 1}, {.b = -2}, {.c = 3}, {.s = -4}, {.i = 5}, {.j = 6}, {.f = 0.5f}, {.d = 0.25}, {.l = text}};
    assert(J(CallStaticDoubleMethod, class, mix, 1, -2, 3, -4, 5, 6L, 0.5f, 0.25, text) == 12.75);
    assert(J(CallStaticDoubleMethodA, class, mix, values) == 12.75);

    jclass child_class = J(FindClass, "Natives$Child");
    jobject child = J(NewObject, child_class, J(GetMethodID, child_class, "<init>", "()V"));
    assert(J(CallIntMethod, child, id) == 2 && J(CallNonvirtualIntMethod, child, class, id) == 1);
    assert(J(IsSameObject, J(GetSuperclass, child_class), class) && J(IsAssignableFrom, child_class, class));
    assert(J(GetModule, class) && !J(AllocObject, J(FindClass, "java/lang/Runnable")));
    expect_exception(env, "java/lang/InstantiationException");
    assert(J(MonitorEnter, child) == JNI_OK && J(MonitorExit, child) == JNI_OK && J(MonitorExit, child) < 0);
    expect_exception(env, "java/lang/IllegalMonitorStateException");
}

NATIVE(jstring, strings, jstring text) {
    const char *bytes = J(GetStringUTFChars, text, NULL);
    assert(!strcmp(bytes, "a\xc0\x80€") && J(GetStringUTFLength, text) == 6);
    J(ReleaseStringUTFChars, text, bytes);
    char region[8];
    J(GetStringUTFRegion, text, 2, 1, region);
    assert(!strcmp(region, "€"));
    J(GetStringUTFRegion, text, 2, 2, region);
    expect_exception(env, "java/lang/StringIndexOutOfBoundsException");
    const jchar *units = J(GetStringCritical, text, NULL);
    jchar reversed[] = {units[2], units[1]};
    J(ReleaseStringCritical, text, units);
    return J(NewString, reversed, 2);
}

NATIVE(void, arrays, jintArray numbers, jobjectArray texts) {
    jint *copy = J(GetIntArrayElements, numbers, NULL), twenty = 20;
    copy[0] = 10;
    J(ReleaseIntArrayElements, numbers, copy, 0);
    J(SetIntArrayRegion, numbers, 1, 1, &twenty);
    jint *pinned = J(GetPrimitiveArrayCritical, numbers, NULL);
    pinned[2] *= 10;
    J(ReleasePrimitiveArrayCritical, numbers, pinned, 0);
    J(GetIntArrayRegion, numbers, 3, 1, &twenty);
    expect_exception(env, "java/lang/ArrayIndexOutOfBoundsException");
    assert(J(IsInstanceOf, J(NewDoubleArray, 2), J(FindClass, "[D")));
    J(SetObjectArrayElement, texts, 1, J(GetObjectArrayElement, texts, 0));
    J(SetObjectArrayElement, texts, 0, numbers);
    expect_exception(env, "java/lang/ArrayStoreException");
}

NATIVE(void, exceptions) {
    J(CallStaticVoidMethod, class, J(GetStaticMethodID, class, "fail", "()V"));
    expect_exception(env, "java/lang/IllegalStateException");
    assert(!J(FindClass, "no/Such"));
    expect_exception(env, "java/lang/NoClassDefFoundError");
    jstring text = J(NewStringUTF, "kept");
    const char *bytes = J(GetStringUTFChars, text, NULL);
    assert(J(ThrowNew, J(FindClass, "java/lang/ArithmeticException"), "from C") == JNI_OK);
    J(ReleaseStringUTFChars, text, bytes);
    J(DeleteLocalRef, text);
}

NATIVE(void, references) {
    assert(J(PushLocalFrame, 4) == JNI_OK);
    jobject global = J(NewGlobalRef, J(NewStringUTF, "global"));
    jweak kept = J(NewWeakGlobalRef, global), lost = J(NewWeakGlobalRef, J(NewStringUTF, "weak"));
    jstring local = J(PopLocalFrame, J(NewStringUTF, "local"));
    collect(env);
    assert(J(IsSameObject, kept, global) && J(IsSameObject, lost, NULL) && J(GetStringLength, local) == 5);
    assert(J(GetObjectRefType, local) == JNILocalRefType && J(GetObjectRefType, global) == JNIGlobalRefType);
    assert(J(GetObjectRefType, kept) == JNIWeakGlobalRefType);
    J(DeleteGlobalRef, global);
    collect(env);
    assert(!J(NewLocalRef, kept));
    J(DeleteWeakGlobalRef, kept);
    /* A loop that always keeps its newest reference takes turns between two slots. */
    jobject first = J(NewLocalRef, class), current = first;
    for (int i = 0; i < 100; i++) {
        jobject next = J(NewLocalRef, current);
        J(DeleteLocalRef, current);
        current = next;
    }
    assert(current == first && J(IsSameObject, current, class));
    /* More than the smallest heap of the tests holds, unless deleting lets go. */
    for (int i = 0; i < 100; i++) J(DeleteLocalRef, J(NewByteArray, 1 << 20));
}

NATIVE(jobject, buffers, jobject buffer) {
    assert(J(GetDirectBufferCapacity, buffer) == 8 && !J(GetDirectBufferAddress, class));
    static char copy[2];
    memcpy(copy, (char *) J(GetDirectBufferAddress, buffer) + 2, 2);
    return J(NewDirectByteBuffer, copy, 2);
}

NATIVE(jobjectArray, reflect, jobject method, jobject field) {
    jobject same = J(ToReflectedMethod, class, J(FromReflectedMethod, method), JNI_FALSE);
    jobjectArray both = J(NewObjectArray, 2, J(FindClass, "java/lang/Object"), same);
    J(SetObjectArrayElement, both, 1, J(ToReflectedField, class, J(FromReflectedField, field), JNI_TRUE));
    return both;
}

static void *visit(void *unused) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "visitor", NULL};
    assert((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8) == JNI_EDETACHED);
    assert((*vm)->AttachCurrentThread(vm, (void **) &env, &arguments) == JNI_OK);
    jclass class = J(FindClass, "Natives");
    J(CallStaticVoidMethod, class, J(GetStaticMethodID, class, "record", "(Ljava/lang/String;)V"), J(NewStringUTF, "visitor"));
    assert(J(MonitorEnter, class) == JNI_OK);
    assert((*vm)->DetachCurrentThread(vm) == JNI_OK);
    return NULL;
}

NATIVE(void, enter, jobject monitor) {
    assert(J(MonitorEnter, monitor) == JNI_OK);
}

NATIVE(void, attach) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, visit, NULL) && !pthread_join(thread, NULL));
}

/* Frames left open, and references left deleted, do not outlast the call. */
NATIVE(jobject, untidy, jobject object, jint depth) {
    jobject kept = J(NewLocalRef, object), deleted = J(NewLocalRef, object);
    assert(J(GetObjectRefType, object) == JNILocalRefType && J(GetObjectRefType, class) == JNILocalRefType);
    J(DeleteLocalRef, deleted);
    J(DeleteLocalRef, class);
    assert(J(PushLocalFrame, 1) == JNI_OK);
    jclass own = J(FindClass, "Natives");
    if (depth > 0) {
        jmethodID untidy = J(GetStaticMethodID, own, "untidy", "(Ljava/lang/Object;I)Ljava/lang/Object;");
        jobject inner = J(CallStaticObjectMethod, own, untidy, kept, depth - 1);
        assert(!J(ExceptionCheck));
        inner = J(PopLocalFrame, inner);
        assert(inner == deleted && J(IsSameObject, inner, kept));
        return inner;
    }
    collect(env);
    J(DeleteLocalRef, own);
    return J(NewWeakGlobalRef, kept);
}

/* Makes references until one is refused, deletes them, and returns how many there were. */
NATIVE(jint, exhaust, jboolean weak) {
    static jobject made[100000];
    int count = 0;
    while (count < 100000 && (made[count] = weak ? J(NewWeakGlobalRef, class) : J(NewGlobalRef, class))) count++;
    if (weak) expect_exception(env, "java/lang/OutOfMemoryError");
    assert(!J(ExceptionCheck));
    for (int i = 0; i < count; i++) weak ? J(DeleteWeakGlobalRef, made[i]) : J(DeleteGlobalRef, made[i]);
    return count;
}

/* Each returns a value with other bits set above it. */
static long dirty(void) { return 0x123456788765ff80; }

static long dirty_false(void) { return 0x100; }

NATIVE(void, rebind) {
    JNINativeMethod methods[] = {{"aByte", "()B", dirty}, {"aChar", "()C", dirty}, {"aShort", "()S", dirty},
                                 {"registered", "()I", dirty}, {"aBoolean", "()Z", dirty_false}};
    assert(J(RegisterNatives, class, methods, 5) == JNI_OK);
}

NATIVE(void, recurse) { J(CallStaticVoidMethod, class, J(GetStaticMethodID, class, "recurse", "()V")); }

NATIVE(void, unbind) { assert(J(UnregisterNatives, class) == JNI_OK); }

static void *borrow(void *env) {
    (*(JNIEnv *) env)->GetVersion(env);
    return NULL;
}

/* Java calls it twice, the second time with the mistake to make. */
NATIVE(void, misuse, jint mistake, jobject object) {
    static jobject earlier;
    jstring text = J(NewStringUTF, "text");
    jintArray numbers = J(NewIntArray, 1);
    pthread_t thread;
    switch (mistake) {
    case -1: earlier = object; break;
    case 0:
        J(FindClass, "no/Such");
        J(FindClass, "Natives");
        J(ExceptionClear);
        void *elements = J(GetPrimitiveArrayCritical, numbers, NULL);
        J(GetArrayLength, numbers);
        J(ReleasePrimitiveArrayCritical, numbers, elements, 0);
        break;
    case 1: J(DeleteLocalRef, text); J(GetStringLength, text); break;
    case 2: J(GetObjectClass, earlier); break;
    case 3: J(DeleteLocalRef, text); J(CallStaticVoidMethod, class, J(GetStaticMethodID, class, "record", "(Ljava/lang/String;)V"), text); break;
    case 4: J(DeleteGlobalRef, text); break;
    case 5: J(GetIntField, object, J(GetFieldID, class, "wide", "D")); break;
    case 6: J(CallIntMethod, text, J(GetMethodID, class, "id", "()I")); break;
    case 7: J(GetLongArrayElements, numbers, NULL); break;
    case 8: assert(!pthread_create(&thread, NULL, borrow, env) && !pthread_join(thread, NULL)); break;
    case 9: text = J(NewGlobalRef, text); J(DeleteGlobalRef, text); J(NewLocalRef, text); break;
    }
}

NATIVE(void, crash) { *(volatile int *) 8 = 0; }
