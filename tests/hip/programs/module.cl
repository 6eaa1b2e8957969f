__attribute__((visibility("protected"))) global int offset;

// The first hidden arguments, which describe a grid whose last workgroups may be cut short.
typedef struct {
  uint whole_groups[3];
  ushort group_size[3], remainder[3];
} Grid;

kernel void describe(global int *out) {
  constant Grid *grid = (constant Grid *)__builtin_amdgcn_implicitarg_ptr();
  uint id[2], size[2];
  for (int axis = 0; axis < 2; axis++) {
    id[axis] = get_group_id(axis) * grid->group_size[axis] + get_local_id(axis);
    size[axis] = get_group_id(axis) < grid->whole_groups[axis] ? grid->group_size[axis] : grid->remainder[axis];
  }
  out[id[1] * get_global_size(0) + id[0]] = offset + 100 * size[0] + 10 * size[1] + get_group_id(0);
}

__attribute__((reqd_work_group_size(64, 1, 1))) kernel void fixed(global int *out) { out[get_local_id(0)] = 7; }
