# Written as for ROCm, with nothing in it about the emulator.
HIPCC ?= hipcc
HIPFLAGS = -O2 -std=c++17 -Wall -DSCALE=3 -MMD -MP -fPIC

all: program module.co

program: main.o report.o checksum.o shapes.o libphysics.a libnegate.so
	$(HIPCC) -fgpu-rdc --hip-link -fopenmp main.o report.o checksum.o shapes.o -L. -lphysics -lnegate -Wl,-rpath,'$$ORIGIN' -o $@

main.o: main.cpp
	$(HIPCC) $(HIPFLAGS) -fgpu-rdc -fopenmp -x hip -c $< -o $@

physics.o: physics.hip
	$(HIPCC) $(HIPFLAGS) -fgpu-rdc -c $<

libphysics.a: physics.o
	$(AR) rcs $@ $^

libnegate.so: negate.hip
	$(HIPCC) $(HIPFLAGS) -shared $< -o $@

module.co: negate.hip
	$(HIPCC) --genco --offload-arch=gfx90a,gfx1201 $< -o $@

report.o: report.cpp
	g++ -fopenmp -c $< -o $@

shapes.o: shapes.cpp
	$(HIPCC) $(HIPFLAGS) -c $<

checksum.o: checksum.c
	$(HIPCC) -c $< -o $@

-include *.d
