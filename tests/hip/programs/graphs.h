inline hipGraph_t end_capture(hipStream_t stream) {
  hipGraph_t graph;
  OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

inline hipGraphExec_t instantiate(hipGraph_t graph) {
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

SCENARIO(capture_and_replay) {
  int *data = zeros(1), *temporary, calls = 0, result = -1;
  hipStream_t stream = new_stream(), branch = new_stream();
  hipEvent_t event;
  hipStreamCaptureStatus status;
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  append_digit<<<1, 1, 0, stream>>>(data, 1);
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(branch, event, 0));
  OK(hipStreamIsCapturing(branch, &status));
  append_digit<<<1, 1, 0, branch>>>(data, 2);
  OK(hipEventRecord(event, branch));
  OK(hipLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls));
  OK(hipStreamWaitEvent(stream, event, 0));
  OK(hipMallocAsync((void **)&temporary, 4, stream));
  OK(hipMemcpyAsync(temporary, data, 4, hipMemcpyDeviceToDevice, stream));
  OK(hipMemcpyAsync(&result, temporary, 4, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(temporary, stream));
  hipGraph_t graph = end_capture(stream);
  size_t nodes, edges, before, after;
  OK(hipGraphGetNodes(graph, nullptr, &nodes));
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
  EXPECT(status == hipStreamCaptureStatusActive && nodes == 7 && edges == 7);
  hipGraphExec_t executable = instantiate(graph);
  OK(hipGraphDestroy(graph));
  EXPECT(fetch(data, 1)[0] == 0 && calls == 0 && result == -1);
  OK(hipGraphLaunch(executable, stream));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  EXPECT(result == 1212 && calls == 2);
  OK(hipMemGetInfo(&before, &nodes));
  OK(hipGraphExecDestroy(executable));
  OK(hipMemGetInfo(&after, &nodes));
  EXPECT(after > before);
}

// Each branch waits for the next, and all come after the null stream's work and before the node that joins them.
SCENARIO(branches_run_side_by_side) {
  int *flags, *data = zeros(1), digit = 3;
  OK(hipHostMalloc(&flags, 20));
  hipGraph_t graph;
  hipGraphNode_t branches[4], join;
  OK(hipGraphCreate(&graph, 0));
  for (int each = 0; each < 4; each++) {
    int *in = flags + each + 1, *out = flags + each;
    void *arguments[] = {&in, &out};
    hipKernelNodeParams launch = {.blockDim = 1, .func = (void *)await_flag, .gridDim = 1, .kernelParams = arguments};
    OK(hipGraphAddKernelNode(branches + each, graph, nullptr, 0, &launch));
  }
  OK(hipGraphAddMemcpyNode1D(&join, graph, branches, 4, data, flags, 4, hipMemcpyHostToDevice));
  hipGraphExec_t executable = instantiate(graph);
  hipStream_t stream = new_stream(hipStreamDefault);
  for (int first : {1, 20}) {
    Gate gate(0);
    OK(hipMemsetAsync(flags, 0, 16, 0));
    OK(hipStreamWriteValue32(0, flags + 4, first, 0));
    OK(hipGraphLaunch(executable, stream));
    append_digit<<<1, 1, 0, stream>>>(data, digit);
    gate.is_open = true;
    EXPECT(fetch(data, 1)[0] == 10 * first + digit);
  }
}

SCENARIO(built_graph) {
  int *data = zeros(1), digit = 5, result;
  void *arguments[] = {&data, &digit};
  hipGraph_t graph, twin;
  hipGraphNode_t fill, kernel, copy, culprit;
  hipKernelNodeParams launch = {.blockDim = 1, .func = (void *)append_digit, .gridDim = 1, .kernelParams = arguments};
  hipMemsetParams filling = {.dst = data, .elementSize = 4, .height = 1, .value = 3, .width = 1};
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(hipGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, &result, data, 4, hipMemcpyDeviceToHost));
  OK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
  OK(hipGraphAddDependencies(graph, &fill, &kernel, 1));
  hipGraphExec_t executable = instantiate(graph);
  auto launched = [&] {
    OK(hipGraphLaunch(executable, nullptr));
    OK(hipDeviceSynchronize());
    return result;
  };
  digit = 6;
  EXPECT(launched() == 35);
  OK(hipGraphExecKernelNodeSetParams(executable, kernel, &launch));
  EXPECT(launched() == 36);
  digit = 7;
  OK(hipGraphKernelNodeSetParams(kernel, &launch));
  EXPECT(launched() == 36);
  hipGraphExecUpdateResult outcome;
  OK(hipGraphClone(&twin, graph));
  OK(hipGraphExecUpdate(executable, twin, &culprit, &outcome));
  EXPECT(launched() == 37);
  OK(hipGraphNodeSetEnabled(executable, fill, 0));
  EXPECT(launched() == 377);
  OK(hipGraphAddDependencies(graph, &copy, &fill, 1));
  FAILS(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(executable, graph, &culprit, &outcome));
  EXPECT(outcome == hipGraphExecUpdateErrorTopologyChanged);
  FAILS(hipErrorInvalidValue, hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
}

SCENARIO(bad_captures) {
  int *data = zeros(1);
  hipStream_t stream = new_stream(hipStreamDefault), branch = new_stream();
  hipGraph_t graph;
  FAILS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));
  FAILS(hipErrorIllegalState, hipStreamEndCapture(stream, &graph));
  auto spoiled_by = [&](hipError_t status, auto call) {
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    FAILS(status, call());
    FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  };
  spoiled_by(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(stream); });
  spoiled_by(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(branch); });
  spoiled_by(hipErrorStreamCaptureUnsupported, [&] { return hipFree(data); });
  spoiled_by(hipErrorStreamCaptureImplicit, [&] { return hipMemset(data, 0, 4); });

  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  hipStreamCaptureStatus status;
  FAILS(hipErrorStreamCaptureImplicit, hipStreamIsCapturing(nullptr, &status));
  OK(hipMalloc(&data, 4));
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(branch, event, 0));
  OK(hipMemsetAsync(data, 0, 4, branch));
  FAILS(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(stream, &graph));

  OK(hipStreamBeginCapture(branch, hipStreamCaptureModeRelaxed));
  FAILS(hipErrorStreamCaptureUnsupported, hipDeviceSynchronize());
  FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(branch, &graph));
}
