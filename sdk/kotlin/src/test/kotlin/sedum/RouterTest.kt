package sedum

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeout
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertSame
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

fun testRouter(model: String, consent: (suspend (HandOff) -> Boolean)? = null): Router =
    Router(setting("SEDUM_TEST_CLOUD"), model, "key", folder = scratch(), consent = consent)

class RouterTest {
    private suspend fun routeThrough(server: RawServer, session: Session): RouteInfo =
        Router(server.url, "any", "secret").use { session.chat(forCloud, it).await().route }

    @Test
    fun `consent is asked on the collector's thread`() = withSession("tiny") { session ->
        val collector = Thread.currentThread()
        val router = testRouter("echo") { handOff ->
            assertSame(collector, Thread.currentThread())
            assertContains(handOff.body.toString(), "🚀")
            handOff.url.endsWith("/chat/completions")
        }
        router.use {
            assertEquals(AWKWARD, session.chat(forCloud, it).await().text)
            assertTrue(it.describe().usedTokens > 0)
        }
    }

    @Test
    fun `consent that throws sends nothing`() = withSession("tiny") { session ->
        RawServer(httpResponse(500)).use { server ->
            Router(server.url, "any") { throw ArithmeticException() }.use {
                assertFailsWith<ArithmeticException> { session.chat(forCloud, it).await() }
            }
            assertEquals(emptyList(), server.requests)
        }
        assertAnswers(session)
    }

    @Test
    fun `consent is cancelled with its reply`() = withSession("tiny") { session ->
        val wasAsked = CompletableDeferred<Unit>()
        val router = testRouter("echo") {
            wasAsked.complete(Unit)
            awaitCancellation()
        }
        val reply = session.chat(forCloud, router)
        val completion = async { reply.await() }
        wasAsked.await()
        router.close()
        reply.cancel()
        assertEquals("cancelled", completion.await().finishReason)
    }

    @Test
    fun `a reply can be left while its cloud is silent`() = withSession("tiny") { session ->
        testRouter("stall").use { router ->
            assertTrue(AWKWARD.startsWith(session.chat(forCloud, router).text.first()))
        }
        assertAnswers(session)
    }

    @Test
    fun `consent that times out fails the reply`() = withSession("tiny") { session ->
        testRouter("echo") { withTimeout(1) { awaitCancellation() } }.use {
            assertFailsWith<TimeoutCancellationException> { session.chat(forCloud, it).await() }
        }
        assertAnswers(session)
    }

    @Test
    fun `a budget of zero sends nothing, and none has no limit`() = withSession("tiny") { session ->
        RawServer(httpResponse(500)).use { server ->
            Router(server.url, "any", budgetTokens = 0).use {
                assertEquals("budget", session.chat(forCloud, it).await().route.code)
            }
            assertEquals(emptyList(), server.requests)
            assertFailsWith<IllegalArgumentException> { Router(server.url, "a", budgetTokens = -1) }
        }
        testRouter("echo").use {
            assertEquals("cloud", session.chat(forCloud, it).await().route.servedBy)
        }
    }

    @Test
    fun `a request is made and dropped while nobody reads`() = withModel("speech") { model ->
        RawServer(null).use { server ->
            Router(server.url, "any", speechModel = "ears", timeout = 1.hours).use { router ->
                model.listen(SpeechRequest { route = Route.CLOUD }, router).use { listener ->
                    listener.push(spokenSamples())
                    listener.finish()
                    server.wasAsked.await()
                }
                server.wasLeft.await()
                assertEquals(1, server.requests.size)
            }
        }
    }

    @Test
    fun `a response of several mebibytes arrives whole`() = withSession("tiny") { session ->
        val padding = ": ${"x".repeat(1000)}\n\n".repeat(8000)
        val choice = """{"delta": {"content": "At last."}, "finish_reason": "stop"}"""
        val body = "${padding}data: {\"choices\": [$choice]}\n\ndata: [DONE]\n\n"
        RawServer(httpResponse(200, body, "Content-Type: text/event-stream")).use { server ->
            Router(server.url, "any").use {
                assertEquals("At last.", session.chat(forCloud, it).await().text)
            }
        }
    }

    @Test
    fun `preparing can be cancelled while the model is paused`() = withModel("tiny") { model ->
        testRouter("echo").use { assertCancelsWhilePaused(model) { it.prepare(model) } }
    }

    @Test
    fun `cancelling hangs up on a cloud that has not answered`() = withSession("tiny") { session ->
        RawServer(null).use { server ->
            Router(server.url, "any").use { router ->
                val job = launch { session.chat(forCloud, router).await() }
                server.wasAsked.await()
                job.cancelAndJoin()
                server.wasLeft.await()
            }
        }
        assertAnswers(session)
    }

    @Test
    fun `an error's status and body reach the engine`() = withSession("tiny") { session ->
        RawServer(httpResponse(401, """{"error": {"message": "no such key"}}""")).use { server ->
            val route = routeThrough(server, session)
            assertEquals("cloud_failed", route.code)
            assertContains(route.reason, "no such key")
            assertContains(server.requests.single(), "Authorization: Bearer secret")
            assertContains(server.requests.single(), "Accept-Encoding: identity")
        }
    }

    @Test
    fun `a redirect is not followed`() = withSession("tiny") { session ->
        RawServer(httpResponse(302, header = "Location: /elsewhere")).use { server ->
            assertEquals("device", routeThrough(server, session).servedBy)
            assertEquals(1, server.requests.size)
        }
    }

    @Test
    fun `a router that is offline keeps requests`() = withSession("tiny") { session ->
        testRouter("echo").use { router ->
            router.setOnline(false)
            assertEquals("offline", router.describe().obstacle)
            assertEquals("offline", session.chat(forCloud, router).await().route.code)
        }
    }

    @Test
    fun `a router without a cloud stays on the device`() = withModel("tiny") { model ->
        val request = forCloud.copy {
            route = Route.AUTO
            showSent = true
        }
        Router.withoutCloud(scratch()).use { router ->
            router.prepare(model, background = false)
            assertEquals(listOf(false), router.describe().calibrations.map { it.isReady })
            val route = model.newSession().use { it.chat(request, router).await().route }
            assertEquals("device" to "no_cloud", route.servedBy to route.code)
            assertFailsAs(ErrorKind.NOT_FOUND) { router.report("unknown", right = true) }
            assertFailsAs(ErrorKind.BUSY) { router.refit(model) }
        }
    }

    @Test
    fun `a prepared router judges answers`() = withModel("tiny") { model ->
        val request = forCloud.copy { route = Route.AUTO }
        testRouter("echo").use { router ->
            model.newSession().use { session ->
                assertFailsAs(ErrorKind.INVALID_ARGUMENT) { session.chat(request, router).await() }
                val stages = mutableSetOf<String>()
                router.prepare(model) { stages += it.stage }
                assertContains(stages, "calibrate")
                val code = session.chat(request, router).await().route.code
                assertContains(listOf("confident", "difficult", "unsure"), code)
            }
        }
    }
}
