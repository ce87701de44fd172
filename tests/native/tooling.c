/* The agent of Tooling.java. Its option is a directory for the class path. */
#include <assert.h>
#include <jvmti.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define GIVES(error, function, ...) assert((*jvmti)->function(jvmti __VA_OPT__(,) __VA_ARGS__) == JVMTI_ERROR_##error)
#define T(...) GIVES(NONE, __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type Java_Tooling_##name(JNIEnv *env, jclass class, ##__VA_ARGS__)

static JavaVM *vm;
static jvmtiEnv *jvmti;
static int definitions, library_definitions;
static const jvmtiCapabilities breaking = {.can_generate_breakpoint_events = 1};

static jvmtiEnv *environment(jvmtiCapabilities wanted) {
    jvmtiEnv *jvmti;
    assert((*vm)->GetEnv(vm, (void **) &jvmti, JVMTI_VERSION_11) == JNI_OK);
    T(AddCapabilities, &wanted);
    return jvmti;
}

static void defining(jvmtiEnv *jvmti, JNIEnv *env, jclass redefined, jobject loader, const char *name, jobject domain,
                     jint length, const unsigned char *bytes, jint *new_length, unsigned char **new_bytes) {
    definitions += name && !strcmp(name, "Tooling$Partial");
    library_definitions += name && !strcmp(name, "java/util/zip/Adler32");
}

JNIEXPORT jint Agent_OnLoad(JavaVM *loaded_by, char *directory, void *reserved) {
    vm = loaded_by;
    jvmti = environment((jvmtiCapabilities) {.can_tag_objects = 1, .can_access_local_variables = 1, .can_redefine_classes = 1,
                                             .can_generate_all_class_hook_events = 1});
    /* What has been asked for at the start can be had later. */
    T(AddCapabilities, &breaking);
    T(RelinquishCapabilities, &breaking);
    jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = defining};
    T(SetEventCallbacks, &callbacks, sizeof callbacks);
    T(AddToSystemClassLoaderSearch, directory);
    return JNI_OK;
}

JNIEXPORT void Agent_OnUnload(JavaVM *vm) { fprintf(stderr, "unloaded\n"); }

NATIVE(void, inheritance, jobject object) {
    jclass derived = J(GetObjectClass, object), missing = J(FindClass, "java/lang/NoSuchMethodError");
    jfieldID inherited = J(GetFieldID, derived, "shadowed", "I");
    assert(inherited && J(GetIntField, object, inherited) == 7);
    assert(J(GetStaticIntField, derived, J(GetStaticFieldID, derived, "shadowed", "I")) == 8);
    J(ThrowNew, derived, "no constructor takes this");
    jthrowable thrown = J(ExceptionOccurred);
    J(ExceptionClear);
    assert(thrown && J(IsInstanceOf, thrown, missing));
}

NATIVE(jobjectArray, reflect, jclass partial) {
    jobject field = J(ToReflectedField, partial, J(GetFieldID, partial, "field", "I"), JNI_FALSE);
    assert(field);
    jobjectArray both = J(NewObjectArray, 2, J(FindClass, "java/lang/reflect/Member"), field);
    J(SetObjectArrayElement, both, 1, J(ToReflectedMethod, partial, J(GetMethodID, partial, "method", "()V"), JNI_FALSE));
    return both;
}

NATIVE(void, capabilities) {
    jvmtiEnv *jvmti = environment((jvmtiCapabilities) {0});
    jmethodID method = J(GetStaticMethodID, class, "main", "([Ljava/lang/String;)V");
    jint count;
    jboolean answer;
    void *result;
    GIVES(MUST_POSSESS_CAPABILITY, GetSourceFileName, class, (char **) &result);
    GIVES(MUST_POSSESS_CAPABILITY, GetSourceDebugExtension, class, (char **) &result);
    GIVES(MUST_POSSESS_CAPABILITY, GetBytecodes, method, &count, (unsigned char **) &result);
    GIVES(MUST_POSSESS_CAPABILITY, GetLineNumberTable, method, &count, (jvmtiLineNumberEntry **) &result);
    GIVES(MUST_POSSESS_CAPABILITY, GetLocalVariableTable, method, &count, (jvmtiLocalVariableEntry **) &result);
    GIVES(MUST_POSSESS_CAPABILITY, IsMethodSynthetic, method, &answer);
    /* Turning an event off needs none. */
    T(SetEventNotificationMode, JVMTI_DISABLE, JVMTI_EVENT_BREAKPOINT, NULL);
    T(SetEventNotificationMode, JVMTI_DISABLE, JVMTI_EVENT_FIELD_ACCESS, NULL);
    GIVES(INVALID_EVENT_TYPE, SetEventNotificationMode, JVMTI_DISABLE, 1, NULL);
    T(DisposeEnvironment);
}

NATIVE(void, frames) {
    jint depth, count;
    jvmtiFrameInfo frames[2];
    jobject receiver;
    T(GetFrameCount, NULL, &depth);
    T(GetStackTrace, NULL, 1, 1, frames, &count);
    assert(count == 1 && frames[0].method == J(GetStaticMethodID, class, "withArgument", "(Ljava/lang/String;)V"));
    T(GetStackTrace, NULL, -1, 2, frames, &count);
    assert(count == 1 && frames[0].method == J(GetStaticMethodID, class, "main", "([Ljava/lang/String;)V"));
    T(GetStackTrace, NULL, 1, 0, frames, &count);
    assert(count == 0);
    GIVES(ILLEGAL_ARGUMENT, GetStackTrace, NULL, depth, 2, frames, &count);
    GIVES(ILLEGAL_ARGUMENT, GetStackTrace, NULL, -depth - 1, 2, frames, &count);
    GIVES(INVALID_SLOT, GetLocalInstance, NULL, 1, &receiver);
    GIVES(TYPE_MISMATCH, SetLocalObject, NULL, 1, 0, class);
    T(SetLocalObject, NULL, 1, 0, J(NewStringUTF, "replaced"));
}

/* A loop that deletes the references that it is given keeps using the same few. */
NATIVE(void, references) {
    static jobject seen[300];
    int count = 0;
    for (int round = 0; round < 1000; round++) {
        jobject thread, loader;
        jvmtiThreadInfo info;
        T(GetCurrentThread, &thread);
        T(GetClassLoader, class, &loader);
        T(GetThreadInfo, thread, &info);
        assert(J(IsSameObject, loader, info.context_class_loader) && !strcmp(info.name, "main"));
        T(Deallocate, (unsigned char *) info.name);
        jobject given[] = {thread, loader, info.thread_group, info.context_class_loader};
        for (int i = 0; i < 4; i++) {
            int at = 0;
            while (at < count && seen[at] != given[i]) at++;
            if (at == count) seen[count++] = given[i];
            assert(count < 300);
            J(DeleteLocalRef, given[i]);
        }
    }
}

static void *destroy(void *monitor) {
    JNIEnv *env;
    assert((*vm)->AttachCurrentThread(vm, (void **) &env, NULL) == JNI_OK);
    GIVES(NOT_MONITOR_OWNER, DestroyRawMonitor, monitor);
    assert((*vm)->DetachCurrentThread(vm) == JNI_OK);
    return NULL;
}

NATIVE(void, rawMonitors) {
    jrawMonitorID monitor;
    pthread_t thread;
    T(CreateRawMonitor, "held", &monitor);
    T(RawMonitorEnter, monitor);
    assert(!pthread_create(&thread, NULL, destroy, monitor) && !pthread_join(thread, NULL));
    T(DestroyRawMonitor, monitor);
}

NATIVE(void, tag, jobject object) {
    jlong tag;
    T(SetTag, object, 5);
    T(GetTag, object, &tag);
    jweak weak = J(NewWeakGlobalRef, object);
    assert(tag == 5 && weak);
    J(DeleteWeakGlobalRef, weak);
}

NATIVE(void, breakpoints, jclass partial, jbyteArray file) {
    jmethodID method = J(GetMethodID, partial, "method", "()V"), other = J(GetStaticMethodID, class, "partial", "()Ljava/lang/Class;");
    jbyte *bytes = J(GetByteArrayElements, file, NULL);
    jvmtiClassDefinition same = {partial, J(GetArrayLength, file), (unsigned char *) bytes};
    T(AddCapabilities, &breaking);
    T(SetBreakpoint, method, 0);
    T(SetBreakpoint, other, 0);
    T(RedefineClasses, 1, &same);
    GIVES(NOT_FOUND, ClearBreakpoint, method, 0);
    T(ClearBreakpoint, other, 0);
    T(RelinquishCapabilities, &breaking);
    J(ReleaseByteArrayElements, file, bytes, JNI_ABORT);
}

NATIVE(void, breakAndDispose, jclass partial) {
    jvmtiEnv *jvmti = environment(breaking);
    T(SetBreakpoint, J(GetMethodID, partial, "method", "()V"), 0);
    T(DisposeEnvironment);
}

NATIVE(void, errorNames) {
    char *name;
    T(GetErrorName, JVMTI_ERROR_NONE, &name);
    assert(!strcmp(name, "JVMTI_ERROR_NONE"));
    T(Deallocate, (unsigned char *) name);
    T(GetErrorName, JVMTI_ERROR_INVALID_METHODID, &name);
    assert(!strcmp(name, "JVMTI_ERROR_INVALID_METHODID"));
    GIVES(ILLEGAL_ARGUMENT, GetErrorName, 1, &name);
    GIVES(NULL_POINTER, GetErrorName, JVMTI_ERROR_NONE, NULL);
}

NATIVE(void, allClasses) {
    T(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
    assert(J(FindClass, "java/util/zip/Adler32") && library_definitions == 1);
    T(SetEventNotificationMode, JVMTI_DISABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
}

static jmethodID remembered;

NATIVE(void, rememberMethod, jclass partial) {
    jint count;
    jmethodID *methods;
    remembered = J(GetMethodID, partial, "method", "()V");
    T(GetClassMethods, partial, &count, &methods);
    assert(count == 3 && (methods[0] == remembered || methods[1] == remembered || methods[2] == remembered));
    J(CallVoidMethod, J(AllocObject, partial), remembered);
}

NATIVE(jboolean, isMethodValid) {
    char *name;
    jclass holder;
    jint modifiers;
    if ((*jvmti)->GetMethodName(jvmti, remembered, &name, NULL, NULL) == JVMTI_ERROR_NONE) return !strcmp(name, "method");
    GIVES(INVALID_METHODID, GetMethodDeclaringClass, remembered, &holder);
    GIVES(INVALID_METHODID, GetMethodModifiers, remembered, &modifiers);
    T(AddCapabilities, &breaking);
    GIVES(INVALID_METHODID, SetBreakpoint, remembered, 0);
    T(RelinquishCapabilities, &breaking);
    return JNI_FALSE;
}

/* The specification lets this event be enabled for one thread, which HotSpot refuses. */
NATIVE(void, watchDefinitions) {
    jthread thread;
    T(GetCurrentThread, &thread);
    T(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, thread);
}

NATIVE(jint, definitions) { return definitions; }
