// Hostcalls: a kernel's requests to the host, in the form that AMD's runtime also answers.
#pragma once
#include <hip/parts/device_runtime.h>

namespace __wt_hostcall {

struct Header {
  uint64_t next, lanes;
  uint32_t service, is_busy;
};
struct Doorbell {
  uint64_t kind, rings, *mailbox;
  uint32_t event;
};
// A link on either stack is a packet's index, with a tag above it that changes each time the packet is freed.
struct Buffer {
  Header *headers;
  uint64_t (*payloads)[64][8];
  Doorbell *doorbell;
  uint64_t free_stack, ready_stack, index_mask;
};

__WT_FUNCTION void push(uint64_t *stack, uint64_t link, Header *header) {
  uint64_t top = __atomic_load_n(stack, __ATOMIC_RELAXED);
  do header->next = top;
  while (!__atomic_compare_exchange_n(stack, &top, link, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED));
}

enum Service { PRINTF = 2, DEVICE_MEMORY };

// Sends eight words for one lane, and returns the first word of the answer.
__WT_FUNCTION __attribute__((noinline)) uint64_t exchange(Service service, const uint64_t *words) {
  Buffer *buffer = __wt_hidden<Buffer, __WT_HOSTCALL_BUFFER>();
  uint64_t link = __atomic_load_n(&buffer->free_stack, __ATOMIC_ACQUIRE), below;
  do below = __atomic_load_n(&buffer->headers[link & buffer->index_mask].next, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&buffer->free_stack, &link, below, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));

  Header *header = &buffer->headers[link & buffer->index_mask];
  uint64_t *payload = buffer->payloads[link & buffer->index_mask][0];
  header->lanes = 1, header->service = service, header->is_busy = 1;
  for (int each = 0; each < 8; each++) payload[each] = words[each];
  push(&buffer->ready_stack, link, header);

  Doorbell *doorbell = buffer->doorbell;
  __atomic_fetch_add(&doorbell->rings, 1, __ATOMIC_SEQ_CST);
  if (doorbell->mailbox) {
    __atomic_store_n(doorbell->mailbox, doorbell->event, __ATOMIC_RELEASE);
    __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(doorbell->event & 0x7fffff));
  }
  while (__atomic_load_n(&header->is_busy, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
  uint64_t answer = payload[0];
  push(&buffer->free_stack, link + buffer->index_mask + 1, header);
  return answer;
}

} // namespace __wt_hostcall

// Runs the next statement for one active lane at a time, from the lowest.
#define __WT_LANE_BY_LANE                                                                             \
  for (uint64_t __waiting = __builtin_amdgcn_ballot_w64(true); __waiting; __waiting &= __waiting - 1) \
    if (__wt_lane() == __builtin_ctzll(__waiting))
