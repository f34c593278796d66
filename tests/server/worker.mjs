// A worker on Camunda's JavaScript client. It does what each task's `plan` says, and prints what it saw.
import { BasicAuthInterceptor, Client, File, Variables } from "camunda-external-task-client-js";

const client = new Client({
  baseUrl: process.env.BASE_URL,
  interceptors: new BasicAuthInterceptor({ username: "worker", password: process.env.API_KEY }),
  asyncResponseTimeout: 10000,
  interval: 1,
});

const plans = {
  async complete(task, service) {
    await service.extendLock(task, 60000);
    await service.lock(task, 60000);
    const label = await new File({ localPath: "label.txt", mimetype: "text/plain" }).load();
    const variables = new Variables().setAll({
      count: 3, big: 2 ** 40, ratio: 0.5, ok: true, text: "Ærø", nothing: null, label,
      at: new Date("2030-03-01T12:00:00.250Z"), parcel: { sizes: [1, 2] },
    });
    await service.complete(task, variables, new Variables().set("scratch", 1));
  },
  fail: (task, service) => service.handleFailure(task, { errorMessage: "no van", errorDetails: "at depot", retries: 0 }),
  error: (task, service) => service.handleBpmnError(task, "LOST", "fell off", new Variables().set("where", "Oslo")),
};

const seen = {};
const giveUp = (error) => {
  console.error(error);
  process.exit(1);
};
client.on("poll:error", giveUp).on("handler:error", giveUp);
client.subscribe("ship", async ({ task, taskService }) => {
  const { plan, invoice, ...others } = task.variables.getAll();
  const content = (await invoice.load()).content.toString();
  await plans[plan](task, taskService);
  const late = await taskService.extendLock(task, 1000).catch((error) => error.httpStatusCode);
  seen[plan] = { ...others, invoice: [invoice.filename, content], retries: task.retries, late };
  if (Object.keys(seen).length === Object.keys(plans).length) {
    process.stdout.write(JSON.stringify(seen), () => process.exit(0));
  }
});
