#ifdef __APPLE__
#define SECTION ".const_data\n_"
#else
#define SECTION ".section .rodata\n"
#endif
asm(SECTION "${name}_embedded:\n.incbin \"" ${name}_WEIGHTS "\"\n.text");
extern "C" const char ${name}_embedded[];
