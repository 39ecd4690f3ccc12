import Foundation
import Sedum
import XCTest

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

final class NetworkTests: XCTestCase {
  func testACancelledDownloadCanBeFinishedAndRemoved() async throws {
    let (folder, hub) = (try scratchFolder(), try address("SEDUM_TEST_HUB"))
    let silent = try CannedServer("")
    let stalling = try Store(folder: folder, endpoint: hub) {
      if $0.url?.lastPathComponent == "model.safetensors" { $0.url = silent.url }
    }
    let pull = Task { try await stalling.pull("tests/tiny") }
    _ = await silent.requests.receive()
    await expectCancellation(of: pull)
    let store = try Store(folder: folder, endpoint: hub)
    expect(try await store.list().map(\.isComplete), [false])

    let file = try await store.pull("tests/tiny")
    expect(try await store.list().map(\.file), [file])
    try await store.remove("tests/tiny")
    expect(try await store.list(), [])
  }

  func testCancellingHangsUpOnASilentServer() async throws {
    let server = try CannedServer("")
    let store = try Store(folder: scratchFolder(), endpoint: server.url) {
      $0.setValue("yes", forHTTPHeaderField: "X-Adapted")
    }
    let pull = Task { try await store.pull("tests/tiny") }
    let request = await server.requests.receive()
    expect(request?.contains("X-Adapted: yes"), true)
    await expectCancellation(of: pull)
    expect(await server.hangUps.receive(), true)
  }

  func testARequestIsMadeWithNoReaderAndDroppedWithItsReply() async throws {
    let server = try CannedServer("")
    let router = try Router(Router.Options(url: server.url, model: "echo"))
    let session = try await Session(openModel("tiny"))
    var reply: Reply? = session.chat(.forCloud(), router: router)
    expect(await server.requests.receive()?.contains("/chat/completions"), true)
    withExtendedLifetime(reply) {}
    reply = nil
    expect(await server.hangUps.receive(), true)
  }

  func testABudgetOfZeroSendsNothingAndNoneHasNoLimit() async throws {
    let session = try await Session(openModel("tiny"))
    var options = try cloud("echo")
    let unlimited = try await session.chat(.forCloud(), router: Router(options)).completion.route
    expect(unlimited.servedBy, "cloud")
    options.budgetTokens = 0
    let spent = try await session.chat(.forCloud(), router: Router(options)).completion.route
    expect([spent.servedBy, spent.code], ["device", "budget"])
  }

  func testAChallengeIsPassedOnAsItsStatus() async throws {
    let server = try CannedServer(
      status: 401, header: "WWW-Authenticate: Basic realm=\"cloud\"",
      body: #"{"error": {"message": "wrong key"}}"#)
    let route = try await routeOfRequest(to: server)
    expect(route.code, "cloud_failed")
    XCTAssertTrue(route.reason.contains("401"), route.reason)
    expect(await server.requests.receive()?.contains("Accept-Encoding: identity"), true)
  }

  func testARedirectIsNotFollowed() async throws {
    let location = try address("SEDUM_TEST_CLOUD").appendingPathComponent("chat/completions")
    let server = try CannedServer(status: 307, header: "Location: \(location)", body: "Moved")
    let route = try await routeOfRequest(to: server)
    expect(route.servedBy, "device")
    XCTAssertTrue(route.reason.contains("307"), route.reason)
  }

  func testACompressedResponseIsRefused() async throws {
    let server = try CannedServer(status: 200, header: "Content-Encoding: gzip")
    let route = try await routeOfRequest(to: server)
    XCTAssertTrue(route.reason.contains("gzip"), route.reason)
  }

  func testConsentSeesTheRedactedBodyAndMayUseTheMainActor() async throws {
    let bodies = Mailbox<String>()
    let router = try Router(cloud("echo")) { @MainActor handOff in
      bodies.send(handOff.body.description)
      return true
    }
    let session = try await Session(openModel("tiny"))
    let reply = session.chat(.forCloud("Write to ann@example.com"), router: router)
    router.close()
    expect(try await reply.completion.text, "Write to ann@example.com")
    expect(await bodies.receive()?.contains("Write to [EMAIL_1]"), true)
  }

  func testCancellingDoesNotWaitForConsent() async throws {
    let steps = Mailbox<String>()
    let router = try Router(cloud("echo")) { _ in
      steps.send("asked")
      _ = await Mailbox<Bool>().receive()
      steps.send(Task.isCancelled ? "cancelled" : "answered")
      return true
    }
    let session = try await Session(openModel("tiny"))
    let reply = session.chat(.forCloud(), router: router)
    expect(await steps.receive(), "asked")
    reply.cancel()
    expect(try await reply.completion.finishReason, .cancelled)
    expect(await steps.receive(), "cancelled")
    expect(try await router.describe().usedTokens, 0)
    try await expectFree(session)
  }

  func testADroppedRouterLetsGoOfItsCallback() async throws {
    final class Witness: Sendable {
      let freed: Mailbox<Bool>
      init(_ freed: Mailbox<Bool>) { self.freed = freed }
      deinit { freed.send(true) }
    }
    let freed = Mailbox<Bool>()
    _ = try Router(cloud("echo")) { [witness = Witness(freed)] _ in witness.freed !== freed }
    expect(await freed.receive(), true)
  }

  func testAPreparedRouterStaysOnTheDeviceOffline() async throws {
    var options = try cloud("echo")
    options.folder = try scratchFolder()
    let router = try Router(options)
    let model = try await openModel("tiny")
    try await router.prepare(model)
    router.setOnline(false)
    expect(try await router.describe().obstacle, "offline")
    let reply = try await Session(model).chat(
      ChatRequest([.user("Hi")], maxTokens: 2), router: router)
    expect(try await reply.completion.route.code, "offline")
  }

  func testARouterWithoutACloudStaysOnTheDevice() async throws {
    let router = try Router.withoutCloud(folder: scratchFolder())
    let model = try await openModel("tiny")
    try await router.prepare(model, background: false)
    expect(try await router.describe().calibrations.map(\.isReady), [false])
    var request = ChatRequest([.user("Hi")], maxTokens: 2)
    request.showsSent = true
    let route = try await Session(model).chat(request, router: router).completion.route
    expect([route.servedBy, route.code], ["device", "no_cloud"])
    await expectError(.notFound) { try await router.report("unknown", right: true) }
    await expectError(.busy) { try await router.refit(model) }
  }

  private func cloud(_ model: String) throws -> Router.Options {
    Router.Options(url: try address("SEDUM_TEST_CLOUD"), model: model, apiKey: "key")
  }

  private func routeOfRequest(to server: CannedServer) async throws -> RouteInfo {
    defer { withExtendedLifetime(server) {} }
    let router = try Router(Router.Options(url: server.url, model: "echo", apiKey: "key"))
    return try await Session(openModel("tiny")).chat(.forCloud(), router: router).completion.route
  }
}
