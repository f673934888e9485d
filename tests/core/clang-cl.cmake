# Cross-compiles for Windows from Debian with the toolchain of the Windows wheel: clang-cl, the
# Microsoft ABI and the UCRT. MinGW's headers and startup code replace Visual Studio's. As in the
# wheel, no compiler runtime library is linked, so code that needs one fails to link.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)
set(mingw /usr/x86_64-w64-mingw32)

# clang-cl is the clang executable, invoked through a link with that name.
find_program(clang NAMES $ENV{CLANG} clang REQUIRED)
set(CMAKE_C_COMPILER ${CMAKE_BINARY_DIR}/clang-cl)
file(CREATE_LINK ${clang} ${CMAKE_C_COMPILER} SYMBOLIC)
set(CMAKE_C_FLAGS_INIT "-imsvc ${mingw}/include -fgnuc-version=4.2.1 -D_UCRT /GS- /Zl")

# ntdll.dll exports the stack probe __chkstk, but MinGW's import libraries omit it.
set(probe ${CMAKE_BINARY_DIR}/probe)
file(WRITE ${probe}.def "LIBRARY ntdll.dll\nEXPORTS __chkstk\n")
execute_process(COMMAND llvm-dlltool -m i386:x86-64 -d ${probe}.def -l ${probe}.lib
                COMMAND_ERROR_IS_FATAL ANY)

string(JOIN " " link -lldmingw /manifest:no /libpath:${mingw}/lib /include:__chkstk
       /alternatename:___chkstk_ms=__chkstk /alternatename:__image_base__=__ImageBase
       /alternatename:_fltused=__ImageBase)
set(CMAKE_EXE_LINKER_FLAGS_INIT "${link} ${mingw}/lib/crt2.o")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${link} ${mingw}/lib/dllcrt2.o /entry:DllMainCRTStartup")
set(CMAKE_C_STANDARD_LIBRARIES "libmingw32.a libmingwex.a libucrt.a libkernel32.a ${probe}.lib"
    CACHE STRING "")
