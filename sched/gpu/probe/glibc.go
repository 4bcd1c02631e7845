//go:build nvml && cgo && linux && (amd64 || arm64)

package main

// Glibc 2.32 and 2.34 moved the thread and loader functions into libc and gave
// them new symbol versions, so a program linked today will not load on EL7 or
// EL8. These wrappers bind each to its first version, which every glibc keeps.
// An old glibc has them in libpthread and libdl, which must be loaded before libc.

/*
#cgo LDFLAGS: -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2
#cgo LDFLAGS: -Wl,--wrap=__libc_start_main -Wl,--wrap=pthread_create -Wl,--wrap=pthread_detach
#cgo LDFLAGS: -Wl,--wrap=pthread_sigmask -Wl,--wrap=pthread_getattr_np
#cgo LDFLAGS: -Wl,--wrap=pthread_attr_getstack -Wl,--wrap=pthread_attr_getstacksize
#cgo LDFLAGS: -Wl,--wrap=pthread_key_create -Wl,--wrap=pthread_setspecific
#cgo LDFLAGS: -Wl,--wrap=dlopen -Wl,--wrap=dlclose -Wl,--wrap=dlsym -Wl,--wrap=dlerror -Wl,--wrap=dlinfo

#ifdef __x86_64__
#define FIRST "GLIBC_2.2.5"
#define FIRST_DLINFO "GLIBC_2.3.3"
#define JUMP(target) "jmp " target "@PLT"
#else
#define FIRST "GLIBC_2.17"
#define FIRST_DLINFO FIRST
#define JUMP(target) "b " target
#endif

#define BIND(name, version) __asm__( \
	".symver first_" #name ", " #name "@" version "\n" \
	".pushsection .text\n" \
	".balign 4\n" \
	".globl __wrap_" #name "\n" \
	".type __wrap_" #name ", %function\n" \
	"__wrap_" #name ": " JUMP("first_" #name) "\n" \
	".popsection");

BIND(__libc_start_main, FIRST)
BIND(pthread_create, FIRST)
BIND(pthread_detach, FIRST)
BIND(pthread_sigmask, FIRST)
BIND(pthread_getattr_np, FIRST)
BIND(pthread_attr_getstack, FIRST)
BIND(pthread_attr_getstacksize, FIRST)
BIND(pthread_key_create, FIRST)
BIND(pthread_setspecific, FIRST)
BIND(dlopen, FIRST)
BIND(dlclose, FIRST)
BIND(dlsym, FIRST)
BIND(dlerror, FIRST)
BIND(dlinfo, FIRST_DLINFO)
*/
import "C"
