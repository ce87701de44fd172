/* A C program that creates a VM, calls it and destroys it. */
#include <assert.h>
#include <jni.h>
#include <stdio.h>

static void print_property(JNIEnv *env, const char *name) {
    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring value = (*env)->CallStaticObjectMethod(env, system, get, (*env)->NewStringUTF(env, name));
    const char *text = (*env)->GetStringUTFChars(env, value, NULL);
    puts(text);
    (*env)->ReleaseStringUTFChars(env, value, text);
}

int main(void) {
    JavaVM *vm, *found;
    JNIEnv *env;
    jsize count;
    JavaVMOption options[] = {{"-Dgreeting=from C", NULL}, {"-Xmx32m", NULL}, {"-Xunknown", NULL}};
    JavaVMInitArgs arguments = {JNI_VERSION_10, 3, options, JNI_TRUE};

    assert(JNI_CreateJavaVM(&vm, (void **) &env, &arguments) == JNI_OK);
    assert(JNI_GetCreatedJavaVMs(&found, 1, &count) == JNI_OK && count == 1 && found == vm);
    assert(JNI_CreateJavaVM(&found, (void **) &env, &arguments) == JNI_EEXIST);
    print_property(env, "java.vm.name");
    print_property(env, "greeting");
    assert((*vm)->DestroyJavaVM(vm) == JNI_OK);
    puts("destroyed");
    return 0;
}
