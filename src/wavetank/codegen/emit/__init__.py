"""Writing assembly text: registers, arithmetic and the kernel's frame. Nothing here knows about GEMMs."""
