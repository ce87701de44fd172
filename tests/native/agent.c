/* A native agent: it is refused a capability that the VM lacks, and sees the main class being prepared. */
#include <assert.h>
#include <jvmti.h>
#include <stdio.h>
#include <string.h>

static void prepared(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class) {
    char *name;
    assert((*jvmti)->GetClassSignature(jvmti, class, &name, NULL) == JVMTI_ERROR_NONE);
    if (strcmp(name, "LHello;") == 0) fprintf(stderr, "prepared %s\n", name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *) name);
}

static void dying(jvmtiEnv *jvmti, JNIEnv *jni) { fprintf(stderr, "the VM ends\n"); }

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiEnv *jvmti;
    jvmtiCapabilities offered, lacking = {.can_pop_frame = 1};
    jvmtiEventCallbacks callbacks = {.ClassPrepare = prepared, .VMDeath = dying};
    assert((*vm)->GetEnv(vm, (void **) &jvmti, JVMTI_VERSION_11) == JNI_OK);
    assert((*jvmti)->GetPotentialCapabilities(jvmti, &offered) == JVMTI_ERROR_NONE && !offered.can_pop_frame);
    assert((*jvmti)->AddCapabilities(jvmti, &lacking) == JVMTI_ERROR_NOT_AVAILABLE);
    assert((*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_BREAKPOINT, NULL) == JVMTI_ERROR_MUST_POSSESS_CAPABILITY);
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
    return strcmp(options, "fail") == 0 ? JNI_ERR : JNI_OK;
}
