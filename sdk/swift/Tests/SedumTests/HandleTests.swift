import Foundation
import Sedum
import XCTest

final class HandleTests: XCTestCase {
  func testClosingTwiceAndUsingAfterwards() async throws {
    let model = try await openModel("tiny")
    let session = try await Session(model)
    model.close()
    model.close()
    model.pause()
    await expectError(.invalidArgument) { try await model.tokenize("Hi") }
    try await expectFree(session)
    session.close()
    session.close()
    await expectError(.invalidArgument) { try await session.chat(.short).completion }
  }

  func testClosingDuringCalls() async throws {
    for _ in 0..<20 {
      let model = try await openModel("endless")
      let session = try await Session(model)
      let reply = session.chat(.endless)
      await withTaskGroup(of: Void.self) { group in
        for _ in 0..<4 { group.addTask { _ = try? await model.tokenize("Hello there") } }
        group.addTask { model.close() }
        group.addTask { session.close() }
      }
      expect(try await reply.completion.finishReason, .cancelled)
    }
  }

  func testDroppedHandlesGiveBackTheirMemory() async throws {
    func stateBytes() async throws -> Int? {
      try await Device.describe().json["memory"]["state_bytes"].int
    }
    func stateBytesInUse() async throws -> Int? {
      let session = try await Session(openModel("tiny"))
      defer { withExtendedLifetime(session) {} }
      try await expectFree(session)
      return try await stateBytes()
    }
    let during = try await stateBytesInUse()
    XCTAssertGreaterThan(try XCTUnwrap(during), 0)
    expect(try await stateBytes(), 0)
  }

  func testPausedCallsLeaveOtherTasksFreeAndEndOnClosing() async throws {
    let model = try await openModel("embed")
    model.pause()
    // More than there are threads for tasks.
    let calls = (0..<ProcessInfo.processInfo.activeProcessorCount + 2).map { _ in
      Task { try await model.embed(["Hello"]).dimensions }
    }
    expect(try await Task { @MainActor in try await model.describe().task }.value, "embed")
    model.close()
    for call in calls {
      do {
        expect(try await call.value, 384)
      } catch let error as SedumError {
        expect(error.message, "`model` has been closed")
      }
    }
  }

  func testAPausedReplyCanBeCancelledOrResumed() async throws {
    let model = try await openModel("tiny")
    let session = try await Session(model)
    model.pause()
    let cancelled = session.chat(.short)
    cancelled.cancel()
    expect(try await cancelled.completion.usage.completionTokens, 0)
    let resumed = session.chat(.short)
    model.setThreads(1)
    model.resume()
    expect(try await resumed.completion.usage.completionTokens, 4)
    expect(try await model.describe().threads, 1)
  }

  func testARequestChoosesAnAdapter() async throws {
    let model = try await openModel("tiny")
    let session = try await Session(model)
    var request = ChatRequest.short
    request.adapter = "mine"
    try await model.addAdapter("mine", folder: fixture("adapter"))
    expect(try await session.chat(request).completion.usage.completionTokens, 4)
    try await model.removeAdapter("mine")
    _ = await expectError(.invalidArgument) { try await session.chat(request).completion }
  }

  func testAModelCannotBeItsOwnDraft() async throws {
    let model = try await openModel("tiny")
    _ = await expectError(.invalidArgument) { try await model.setDraft(model) }
    try await model.setDraft(nil)
  }

  func testWorkOnAPausedModelCanBeCancelled() async throws {
    let (embedder, model) = (try await openModel("embed"), try await openModel("tiny"))
    let index = try await Index.open(scratchFolder(), model: embedder, creates: true)
    try await index.add("Steep green tea for two minutes.", source: "tea")
    var options = Router.Options(url: try address("SEDUM_TEST_CLOUD"), model: "echo")
    options.folder = try scratchFolder()
    let router = try Router(options)
    embedder.pause()
    model.pause()
    let calls = [
      Task { _ = try await embedder.embed(["Hello"]) },
      Task { _ = try await index.search("a hot drink") },
      Task { try await router.prepare(model) },
    ]
    // Other work, during which those reach their models.
    try await expectFree(Session(openModel("tiny")))
    for call in calls { await expectCancellation(of: call) }
    withExtendedLifetime((embedder, model)) {}
  }

  func testErrorsHaveTheirFigures() async throws {
    let model = try await openModel("tiny")
    let session = try await Session(model, context: 16)
    let long = String(repeating: "word ", count: 50)
    let full = await expectError(.contextFull) { try await session.chat(long).completion }
    XCTAssertGreaterThan(try XCTUnwrap(full?.promptTokens), 50)
    expect(full?.neededCeiling, nil)

    addTeardownBlock { try await Device.setMemoryCeiling(bytes: nil) }
    let short = await expectError(.outOfMemory) {
      try await Device.setMemoryCeiling(bytes: 1)
      return try await session.chat(.short).completion
    }
    XCTAssertGreaterThan(try XCTUnwrap(short?.neededCeiling), 1)
  }

  func testImagesFromBytesAndFilesAgreeAndOutliveClosing() async throws {
    let session = try await Session(openModel("vision"))
    var texts: [String] = []
    let file = try fixture("picture.png")
    for image in [try await Image(contentsOf: file), try await Image(data: Data(contentsOf: file))]
    {
      let request = ChatRequest([.user("What?", images: [image])], maxTokens: 4, temperature: 0)
      let reply = session.chat(request)
      image.close()
      texts.append(try await reply.completion.text)
      await expectError(.invalidArgument) { try await session.chat(request).completion }
    }
    expect(texts[0], texts[1])
  }

  func testPixelsMustFitTheirBuffer() async throws {
    let pixels = Data(count: 14)
    _ = try await Image(pixels: pixels, width: 2, height: 2, bytesPerRow: 8)
    for (width, height, row) in [(2, 2, 9), (2, 2, 5), (-1, 1, 8), (.max, .max, .max)] {
      await expectError(.invalidArgument) {
        try await Image(pixels: pixels, width: width, height: height, bytesPerRow: row)
      }
    }
  }

  func testTheDeviceIsDescribed() async throws {
    try await Device.setMemoryCeiling(bytes: 1 << 32)
    Device.trimMemory()
    let device = try await Device.describe()
    try await Device.setMemoryCeiling(bytes: nil)
    expect(device.ceilingBytes, 1 << 32)
    XCTAssertGreaterThan(device.threads, 0)
    expect(try await Device.catalogue().first { $0.name == "smollm2:135m" }?.task, "chat")
  }
}
